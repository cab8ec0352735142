"""Times Taylor series of order 10 in lamina, CppAD and JAX, and prints a Markdown table. Run it with JAX's Python."""

import argparse
import math
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from compare_factorisations import median_seconds

ORDER, BODIES, WIDTHS, BATCH = 10, 7, (16, 64, 64, 16), 64  # As in taylor_programs.hpp.
Results = dict[str, tuple[float, float]]  # For each program, its seconds and the size of its last coefficient.


def run_program(path: Path) -> Results:
    rows = map(str.split, subprocess.check_output([path], text=True).splitlines())
    return {row[0]: (float(row[1]), float(row[2])) for row in rows}


def build_cppad(prefix: Path, program: Path) -> None:
    source = Path(__file__).resolve().with_name("taylor_cppad.cpp")
    flags = ["-std=c++20", "-O3", "-march=native", "-DNDEBUG", f"-I{source.parents[1]}", f"-I{prefix}/include"]
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lcppad_lib"]
    subprocess.check_call([os.environ.get("CXX", "c++"), *flags, source, "-o", program, *libraries])


def jet_programs() -> Callable[[], Results]:
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax.experimental.jet import jet

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def scattered(shape, seed, scale):
        i = np.arange(math.prod(shape))
        return jnp.asarray(scale * np.sin((i + seed) * (i + 1)).reshape(shape))

    def pendulum(x):
        s, c = jnp.sin(x[0] - x[1]), jnp.cos(x[0] - x[1])
        upper = -s * x[3] * x[3] - 2 * 9.81 * jnp.sin(x[0])
        lower = s * x[2] * x[2] - 9.81 * jnp.sin(x[1])
        inertia = 2 - c * c
        return jnp.stack([x[2], x[3], (upper - c * lower) / inertia, (2 * lower - c * upper) / inertia])

    def gravity(x):  # On arrays, which suit JAX better than a loop over the pairs does.
        d = x.reshape(1, BODIES, 2) - x.reshape(BODIES, 1, 2)
        weight = ((d * d).sum(2) + np.eye(BODIES)) ** -1.5
        return (weight[:, :, None] * d).sum(1).ravel()

    weights = [scattered(WIDTHS[layer : layer + 2], 100 + layer, 0.2) for layer in range(len(WIDTHS) - 1)]

    def mlp(x):
        for layer, w in enumerate(weights):
            x = (jnp.tanh(x) if layer > 0 else x) @ w
        return x

    def timer(f, shape):
        terms = jnp.stack([scattered(shape, k + 1, 0.1 if k else 2) for k in range(ORDER + 1)])

        @jax.jit  # One array in and one out, for the least dispatch.
        def series(x):
            value, rest = jet(f, (x[0],), (list(x[1:]),), factorial_scaled=False)
            return jnp.stack([value, *rest])

        return lambda: (median_seconds(lambda: series(terms).block_until_ready()), float(abs(series(terms)[-1]).sum()))

    timers = {
        "pendulum": timer(pendulum, (4,)),
        "gravity": timer(gravity, (2 * BODIES,)),
        "mlp": timer(mlp, (WIDTHS[0],)),
        "mlp_batch": timer(mlp, (BATCH, WIDTHS[0])),
    }
    return lambda: {name: measure() for name, measure in timers.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the path of lamina-taylor-bench")
    parser.add_argument("cppad", type=Path, help="where CppAD is installed, with include and lib in it")
    parser.add_argument("--rounds", type=int, default=5, help="each time is the best of so many medians")
    args = parser.parse_args()

    # JAX counts the processors when it is imported.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
    with tempfile.TemporaryDirectory() as folder:
        cppad = Path(folder, "cppad")
        build_cppad(args.cppad.resolve(), cppad)
        run_jet = jet_programs()
        rounds = [(run_program(args.program.resolve()), run_program(cppad), run_jet()) for _ in range(args.rounds)]

    print("| program | lamina (µs) | CppAD (µs) | `jet` (µs) |\n| --- | ---: | ---: | ---: |")
    for name in rounds[0][0]:
        sizes = [results[name][1] for results in rounds[0]]
        if not all(math.isclose(size, sizes[0], rel_tol=1e-8) for size in sizes):
            raise SystemExit(f"the coefficients of {name} differ: {sizes}")
        best = [min(results[name][0] for results in of_one) for of_one in zip(*rounds)]
        print(f"| `{name}` | " + " | ".join(f"{1e6 * seconds:.2f}" for seconds in best) + " |")


if __name__ == "__main__":
    main()
