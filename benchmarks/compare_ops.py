"""Times one op from each family in lamina and in PyTorch, and prints a Markdown table. Run it with PyTorch's Python."""

import argparse
import ctypes
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

import torch

SECONDS_PER_CASE = 0.25
Case = tuple[str, Callable[[], object]]


def cases() -> dict[str, Case]:
    """The cases of op_bench.cpp, under its names, each with a description."""
    x, row, index = torch.randn(1000, 1000), torch.randn(1000), torch.randint(1000, (1000, 1000))
    square = torch.randn(512, 512)
    definite = square @ square.T + 512 * torch.eye(512)
    images, filters = torch.randn(16, 32, 32, 32).float(), torch.randn(64, 32, 3, 3).float()

    def solves(n: int) -> Case:
        a, b = torch.randn(10000, n, n) + n * torch.eye(n), torch.randn(10000, n)
        return f"10,000 solves, {n}×{n}", partial(torch.linalg.solve, a, b)

    return {
        "tanh": ("`tanh`, 1000×1000", x.tanh),
        "broadcast_add": ("1000×1000 plus a row", partial(x.add, row)),
        "sum_inner": ("`sum` over the inner dim, 1000×1000", partial(x.sum, 1)),
        "sum_outer": ("`sum` over the outer dim, 1000×1000", partial(x.sum, 0)),
        "gather": ("`gather`, 1000×1000", partial(x.gather, 1, index)),
        "scatter_add": ("`scatter_add`, 1000×1000", partial(x.scatter_add, 1, index, x)),
        "sort": ("`sort`, 1000 rows of 1000", partial(x.sort, dim=1, stable=True)),
        "solve_3": solves(3),
        "solve_6": solves(6),
        "cholesky": ("`cholesky`, 512×512", partial(torch.linalg.cholesky, definite)),
        "matmul": ("`matmul`, 512×512", partial(square.matmul, definite)),
        "conv2d": ("`conv2d`, float32 16×32×32×32, 64 3×3 filters", partial(torch.conv2d, images, filters, padding=1)),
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
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    lines = subprocess.check_output([args.program, str(args.threads)], text=True).splitlines()
    lamina_seconds = {name: float(seconds) for name, seconds in map(str.split, lines)}

    keep_freed_memory()
    torch.set_num_threads(args.threads)
    torch.set_default_dtype(torch.float64)
    print("| op | PyTorch (ms) | lamina (ms) | PyTorch / lamina |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for name, (description, call) in cases().items():
        call_times(call, SECONDS_PER_CASE / 5)
        theirs, ours = statistics.median(call_times(call, SECONDS_PER_CASE)), lamina_seconds[name]
        ratios.append(theirs / ours)
        print(f"| {description} | {1e3 * theirs:.3g} | {1e3 * ours:.3g} | {ratios[-1]:.2f} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
