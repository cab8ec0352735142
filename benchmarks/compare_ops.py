"""Times ops from every family in lamina and in PyTorch, and prints a Markdown table. Run it with PyTorch's Python."""

import argparse
import ctypes
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

SECONDS_PER_CASE = 0.15


def cases() -> dict[str, Callable[[], object]]:
    """The cases of op_bench.cpp, under its names."""
    x, y, row = torch.randn(1000, 1000), torch.randn(1000, 1000), torch.randn(1000)
    positive, mask = x.abs() + 0.5, y > 0
    index, row_index = torch.randint(1000, (1000, 1000)), torch.randint(1000, (1000,))
    small, u, v = torch.randn(10000, 3, 3), torch.randn(300_000, 3), torch.randn(300_000, 3)
    square = torch.randn(512, 512)
    definite = square @ square.T + 512 * torch.eye(512)
    images = torch.randn(16, 32, 32, 32).float()
    filters, own_filters = torch.randn(64, 32, 3, 3).float(), torch.randn(32, 1, 3, 3).float()

    def solves(n: int) -> Callable[[], object]:
        return partial(torch.linalg.solve, torch.randn(10000, n, n) + n * torch.eye(n), torch.randn(10000, n))

    return {
        "tanh": x.tanh,
        "exp": x.exp,
        "log": positive.log,
        "sin": x.sin,
        "pow": partial(positive.pow, y),
        "polygamma": partial(positive.polygamma, 1),
        "remainder": partial(x.remainder, positive),
        "broadcast_add": partial(x.add, row),
        "where": partial(torch.where, mask, x, y),
        "clamp": partial(x.clamp, -1, 1),
        "sum_inner": partial(x.sum, 1),
        "sum_outer": partial(x.sum, 0),
        "argmax": partial(x.argmax, 1),
        "var": partial(x.var, 1),
        "logsumexp": partial(x.logsumexp, 1),
        "softmax": partial(x.softmax, 1),
        "cumsum": partial(x.cumsum, 1),
        "cummax": partial(x.cummax, 1),
        "sort": partial(x.sort, dim=1, stable=True),
        "topk": partial(x.topk, 10),
        "transpose": x.T.contiguous,
        "cat": partial(torch.cat, [x, y], 1),
        "roll": partial(x.roll, 3, 1),
        "tril": x.tril,
        "index_select": partial(x.index_select, 0, row_index),
        "gather": partial(x.gather, 1, index),
        "scatter": partial(x.scatter, 1, index, y),
        "scatter_add": partial(x.scatter_add, 1, index, y),
        "masked_select": partial(x.masked_select, mask),
        "linspace": partial(torch.linspace, 0, 1, 1_000_000),
        "uniform": partial(torch.rand, 1000, 1000),
        "normal": partial(torch.randn, 1000, 1000),
        "solve_3": solves(3),
        "solve_6": solves(6),
        "svd_3": partial(torch.linalg.svd, small),
        "matmul_3": partial(small.matmul, small),
        "cross": partial(torch.linalg.cross, u, v),
        "cholesky": partial(torch.linalg.cholesky, definite),
        "matmul": partial(square.matmul, definite),
        "gelu": partial(functional.gelu, x),
        "leaky_relu": partial(functional.leaky_relu, x),
        "layer_norm": partial(functional.layer_norm, x, [1000]),
        "cross_entropy": partial(functional.cross_entropy, x, row_index),
        "conv2d": partial(torch.conv2d, images, filters, padding=1),
        "conv2d_depthwise": partial(torch.conv2d, images, own_filters, padding=1, groups=32),
        "max_pool2d": partial(functional.max_pool2d, images, 2),
    }


def keep_freed_memory() -> None:
    """Stops glibc from returning large blocks, so that PyTorch, like lamina, does not fault in each result's pages."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def call_times(call: Callable[[], object], duration: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + duration
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of lamina-op-bench")
    parser.add_argument("cases", nargs="*", help="the names of some cases; all by default")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3, help="each time is the median of this many, taken in turn")
    args = parser.parse_intermixed_args()

    keep_freed_memory()
    torch.set_num_threads(args.threads)
    torch.set_default_dtype(torch.float64)
    calls = cases()
    theirs: dict[str, list[float]] = defaultdict(list)
    ours: dict[str, list[float]] = defaultdict(list)
    for _ in range(args.runs):
        lines = subprocess.check_output([args.program, str(args.threads), *args.cases], text=True).splitlines()
        for name, seconds in map(str.split, lines):
            ours[name].append(float(seconds))
            call_times(calls[name], SECONDS_PER_CASE / 5)
            theirs[name].append(statistics.median(call_times(calls[name], SECONDS_PER_CASE)))

    print("| op | PyTorch (ms) | lamina (ms) | PyTorch / lamina |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for name in ours:
        their_time, our_time = statistics.median(theirs[name]), statistics.median(ours[name])
        ratios.append(their_time / our_time)
        print(f"| `{name}` | {1e3 * their_time:.3g} | {1e3 * our_time:.3g} | {ratios[-1]:.2f} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
