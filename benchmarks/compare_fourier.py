"""Times Fourier transforms and complex elementwise code in lamina and JAX, and prints a Markdown table.

Run it with JAX's Python.
"""

import argparse
import math
import os
from collections.abc import Callable
from pathlib import Path

from compare_factorisations import median_seconds
from compare_taylor import Results, run_program


def jax_programs() -> Callable[[], Results]:
    import jax
    import jax.numpy as jnp
    import numpy as np

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def timer(f, shape, dtype=np.complex128):
        i = np.arange(math.prod(shape)).reshape(shape)
        x = jnp.asarray(np.sin(i * 0.7) if dtype == np.float64 else np.sin(i * 0.7) + 1j * np.cos(i * 0.3), dtype)
        compiled = jax.jit(f)
        size = np.abs(compiled(x)).sum(dtype=np.float64)
        return lambda: (median_seconds(lambda: compiled(x).block_until_ready()), size)

    fft = jnp.fft
    timers = {
        "fft_1024": timer(fft.fft, (1024,)),
        "fft_long": timer(fft.fft, (1 << 20,)),
        "fft_prime": timer(fft.fft, (10007,)),
        "fft_batch": timer(fft.fft, (1000, 256)),
        "fft_batch_complex64": timer(fft.fft, (1000, 256), np.complex64),
        "rfft_long": timer(fft.rfft, (1 << 16,), np.float64),
        "rfft_batch": timer(fft.rfft, (100, 1000), np.float64),
        "fft2": timer(fft.fft2, (512, 512)),
        "fftn": timer(fft.fftn, (64, 64, 64)),
        "phase_gradient": timer(jax.grad(lambda z: ((abs(fft.fft2(z, norm="ortho")) - 1) ** 2).sum()), (256, 256)),
        "polynomial": timer(lambda z: (z * z + 0.5j) * z.conj() - z, (100_000,)),
        "quotient": timer(lambda z: (z - 1) / (z + 2j), (100_000,)),
        "kerr": timer(lambda z: z * jnp.exp(1j * abs(z) ** 2), (100_000,)),
        "log_sqrt": timer(lambda z: jnp.log(z) + jnp.sqrt(z), (100_000,)),
    }
    return lambda: {name: measure() for name, measure in timers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of lamina-fourier-bench")
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of so many medians")
    args = parser.parse_args()

    # Both count the processors when they start.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    run_jax = jax_programs()
    rounds = [(run_program(args.program.resolve()), run_jax()) for _ in range(args.rounds)]

    print("| program | lamina (µs) | JAX (µs) | ratio |\n| --- | ---: | ---: | ---: |")
    for name in rounds[0][0]:
        sizes = [results[name][1] for results in rounds[0]]
        if not math.isclose(*sizes, rel_tol=1e-4 if name.endswith("complex64") else 1e-7):
            raise SystemExit(f"the results of {name} differ: {sizes}")
        ours, theirs = (min(results[name][0] for results in of_one) for of_one in zip(*rounds))
        print(f"| `{name}` | {1e6 * ours:.1f} | {1e6 * theirs:.1f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
