"""What tests/programs/long_run.cpp does, worked out without running it."""

MIB = 1 << 20
FAILURES = 2000
WEIGHTS = 64 * MIB
BURST = 3072 * MIB
LEAKS = 1024
LEAKED = MIB // 2


def churned_bytes(turns):
    return sum(256 * (1 + size) * len(range(size, turns, 61)) for size in range(61))


def leaked_at_the_burst(turns):
    return len(range(0, turns // 50, turns // LEAKS)) * LEAKED


def history_totals(turns):
    held = 512 * FAILURES * (FAILURES + 1) // 2
    return {
        "allocations": 2 + LEAKS + FAILURES + turns,
        "frees": 1 + FAILURES + turns,
        "failures": FAILURES,
        "allocated_bytes": WEIGHTS + BURST + LEAKS * LEAKED + held + churned_bytes(turns),
        "peak_device_bytes": WEIGHTS + BURST + leaked_at_the_burst(turns),
        "live_device_bytes": WEIGHTS + LEAKS * LEAKED,
    }
