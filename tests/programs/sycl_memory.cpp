// An ordinary SYCL program. It has no kernels, so that g++ can build it.
#include <string_view>
#include <sycl/queue.hpp>
#include <sycl/usm.hpp>

namespace {

constexpr size_t kMiB = size_t{1} << 20;

void use_each_kind(const sycl::queue& queue) {
  void* const weights = sycl::malloc_device(512 * kMiB, queue);  // site: weights
  for (int step = 0; step < 10; ++step) {
    void* const batch = sycl::malloc_device(64 * kMiB, queue);  // site: batch
    sycl::free(batch, queue);
  }
  sycl::free(sycl::malloc_shared(32 * kMiB, queue), queue);
  sycl::free(sycl::malloc_host(16 * kMiB, queue), queue);
  sycl::free(weights, queue);
}

void take_the_rest(const sycl::queue& queue) {
  void* const most = sycl::malloc_device(60 * 1024 * kMiB, queue);
  void* rest = nullptr;
  for (size_t bytes = 5120 * kMiB; rest == nullptr; bytes -= 400 * kMiB)
    rest = sycl::malloc_device(bytes, queue);  // site: rest
  sycl::free(rest, queue);
  sycl::free(most, queue);
}

}  // namespace

int main(int count, char** arguments) try {
  const sycl::queue queue(sycl::gpu_selector_v);
  if (count > 1 && std::string_view(arguments[1]) == "take_the_rest") {
    take_the_rest(queue);
  } else {
    use_each_kind(queue);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
