"""Two multiprocessing workers use the GPU, and end with 0 and 3. The argument is the start method."""

import multiprocessing
import sys


def work(code):
    import driver

    driver.start_cuda()
    sys.exit(code)


if __name__ == "__main__":
    for code in (0, 3):
        worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(code,))
        worker.start()
        worker.join()
        assert worker.exitcode == code
