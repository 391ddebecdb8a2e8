"""What every peer shares: its command line, its timer and its line of JSON."""

import argparse
import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable

import nets

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4


def parser(description: str | None, modes: list[str]) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("net", choices=nets.NETS)
    result.add_argument("--precision", default="f32", choices=["f32", "tf32", "bf16"])
    result.add_argument("--mode", default=modes[0], choices=modes)
    result.add_argument("--batch", type=int)
    result.add_argument("--seconds", type=float, default=3, help="0 reads one such number a line")
    result.add_argument("--lean", action="store_true", help="leave the allocator alone, to measure memory")
    return result


def prepare(options: argparse.Namespace) -> nets.Net:
    """The network that the options name."""
    # By default glibc unmaps each large tensor when it is freed, and the page faults that follow
    # can double a framework's step time. Keep freed memory, so that the peers run at their best.
    if not options.lean:
        for setting, value in ((M_TRIM_THRESHOLD, -1), (M_TOP_PAD, 1 << 28), (M_MMAP_MAX, 0)):
            ctypes.CDLL(None).mallopt(setting, value)
    net = nets.NETS[options.net]
    return net._replace(batch=options.batch or net.batch)


def report(
    step: Callable[[], object], seconds: float, wait: Callable[[], object] = lambda: None, **labels: object
) -> None:
    """Time step() for about `seconds` after a warm-up and print one JSON line with the median.

    With 0 seconds it prints an empty line when it is warm, and then does that for each line of its input.
    """

    def timed(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        return (time.perf_counter() - start) / count

    timed(2)
    if not seconds:
        print(flush=True)
    for duration in [seconds] if seconds else map(float, sys.stdin):
        burst = max(1, int(0.05 / min(timed(1), timed(1))))
        samples: list[float] = []
        end = time.perf_counter() + duration
        while len(samples) < 3 or time.perf_counter() < end:
            samples.append(timed(burst))
        print(json.dumps({**labels, "step_ms": statistics.median(samples) * 1e3}), flush=True)
