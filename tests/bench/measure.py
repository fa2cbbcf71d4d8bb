"""Compares arms: the same work under different tools, each in several processes."""

import operator
import random
import statistics
from dataclasses import dataclass

WARM_UP_BATCHES = 2


@dataclass
class Arm:
    name: str
    workers: list
    request: str


@dataclass
class Row:
    benchmark: str
    arm: str
    device: str
    nanoseconds: float
    added: float | None = None
    error: float | None = None  # The standard error of `added`, over processes.
    added_percent: float | None = None
    error_percent: float | None = None
    share_of_peer: float | None = None
    bytes_per_event: float | None = None


def warm_up(arms):
    for arm in arms:
        for worker in arm.workers * WARM_UP_BATCHES:
            worker.send(arm.request)
    for arm in arms:
        for worker in arm.workers * WARM_UP_BATCHES:
            worker.receive()


def take_turns(arms, rounds):
    """Returns times[arm's name][process][round]. Batches that will be subtracted run next to each other."""
    processes = range(len(arms[0].workers))
    times = {arm.name: [[] for _ in processes] for arm in arms}
    for _ in range(rounds):
        for process in processes:
            for arm in random.sample(arms, len(arms)):
                arm.workers[process].send(arm.request)
                times[arm.name][process].append(float(arm.workers[process].receive()))
    return times


def compare(benchmark, arms, rounds, peer=None, pin=True):
    """Returns a row for each arm, by name. The first arm is the baseline."""
    warm_up(arms)
    for arm in arms if pin else []:
        for worker in arm.workers:
            worker.pin()
    times = take_turns(arms, rounds)

    baseline, *others = arms
    device = baseline.workers[0].device
    usual = statistics.median(map(statistics.median, times[baseline.name]))
    rows = {baseline.name: Row(benchmark, baseline.name, device, usual)}
    for arm in others:
        # A process keeps its luck with memory layout for life, so processes are the samples, and not batches.
        samples = [
            statistics.median(map(operator.sub, own, base))
            for own, base in zip(times[arm.name], times[baseline.name], strict=True)
        ]
        added = statistics.median(samples)
        error = statistics.stdev(samples) / len(samples) ** 0.5
        percents = (100 * added / usual, 100 * error / usual)
        rows[arm.name] = Row(benchmark, arm.name, device, usual + added, added, error, *percents)
    for arm in others if peer in rows else []:
        rows[arm.name].share_of_peer = rows[arm.name].added / rows[peer].added
    return rows
