"""Times eigh, svd, qr and lstsq in lamina and in JAX, and prints a Markdown table. Run it with JAX's Python."""

import argparse
import os
import statistics
import subprocess
import timeit
from collections.abc import Callable

OPS = ("eigh", "svd", "qr", "lstsq")


def shape_for(op: str, n: int) -> tuple[int, int]:
    return (2 * n, n // 2) if op == "lstsq" else (n, n)


def median_seconds(call: Callable[[], object]) -> float:
    call()
    number = max(1, int(0.02 / timeit.timeit(call, number=1)))
    return statistics.median(timeit.repeat(call, number=number, repeat=7)) / number


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of lamina-op-bench")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dtype", choices=("float64", "float32"), default="float64")
    parser.add_argument("--sizes", type=int, nargs="+", default=(32, 64, 128, 256, 512, 1000))
    args = parser.parse_args()

    # JAX and its BLAS count the processors when they are imported.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    cases = [(op, *shape_for(op, n)) for n in args.sizes for op in OPS]
    names = [f"{op} {rows} {columns} {args.dtype}" for op, rows, columns in cases]
    lines = subprocess.check_output([args.program, str(args.threads), *names], text=True).splitlines()
    import jax

    jax.config.update("jax_enable_x64", True)
    print("| op | JAX (ms) | lamina (ms) | lamina / JAX |\n| --- | ---: | ---: | ---: |")
    for (op, rows, columns), line in zip(cases, lines):
        a = jax.random.normal(jax.random.key(0), (rows, columns), args.dtype)
        operands = (a + a.T,) if op == "eigh" else (a, a.sum(1)) if op == "lstsq" else (a,)
        function = jax.jit(getattr(jax.numpy.linalg, op))
        theirs, ours = median_seconds(lambda: jax.block_until_ready(function(*operands))), float(line.split()[-1])
        print(f"| `{op}`, {rows}×{columns} | {1e3 * theirs:.3g} | {1e3 * ours:.3g} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
