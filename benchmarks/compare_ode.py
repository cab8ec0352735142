"""Times a batch of odeint gradients in lamina and in JAX at the same achieved error, and prints a Markdown table.

Run it with JAX's Python. Both use one core, and a time is the least processor time of five calls. An error is the root
mean square, over the examples, of the gradient's relative distance from JAX's at a tolerance of 1e-13. lamina's
tolerance is halved until its error is no larger than JAX's.
"""

import argparse
import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

# JAX counts the processors when it is imported.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.ode import odeint

REFERENCE_TOLERANCE = 1e-13


def lotka_volterra(y, t, p):
    return jnp.stack([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[2] * y[0] - p[3])])


def lorenz(y, t, p):
    return jnp.stack([p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]])


def driven_pendulum(y, t, p):
    return jnp.stack([y[1], p[2] * jnp.cos(t) - p[0] * jnp.sin(y[0]) - p[1] * y[1]])


def network(y, t, p):
    return p @ jnp.tanh(y) - y


# The rate, typical parameters, a typical start, and the last time. ode.cpp has the same rates.
PROBLEMS = {
    "lotka_volterra": (lotka_volterra, [1.5, 1, 1, 3], [1, 1], 10),
    "lorenz": (lorenz, [10, 28, 8 / 3], [1, 1, 20], 2),
    "driven_pendulum": (driven_pendulum, [4, 0.2, 0.5], [1, 0.5], 10),
    "network": (network, np.random.default_rng(1).normal(0, 0.5, (8, 8)), np.linspace(-1, 1, 8), 10),
}


def gradients_in_jax(rate, tolerance: float):
    def misfit(p, y0, times):
        return jnp.sum((odeint(rate, y0, times, p, rtol=tolerance, atol=tolerance) - 1) ** 2)

    return jax.jit(jax.vmap(jax.grad(misfit), in_axes=(0, 0, None)))


def least_seconds(call) -> float:
    return min(timeit.repeat(call, timer=time.process_time, number=1, repeat=5))


def error_of(gradients, reference) -> float:
    rows, wanted = (np.reshape(each, (len(each), -1)) for each in (gradients, reference))
    return float(np.sqrt(np.mean(np.sum((rows - wanted) ** 2, axis=1) / np.sum(wanted**2, axis=1))))


def match_in_lamina(program: str, problem: str, folder: Path, start: float, reference, error: float):
    """Halves the tolerance from `start` until the error is matched. Gives that tolerance, its error and its seconds."""
    tolerance = start
    while True:
        name = f"{tolerance:.3g}"
        seconds = float(subprocess.check_output([program, problem, folder, name], text=True))
        achieved = error_of(np.load(folder / f"{name}.npy"), reference)
        if achieved <= error:
            return name, achieved, seconds
        tolerance /= 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of lamina-ode-bench")
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    parser.add_argument("--tolerances", type=float, nargs="+", default=(1e-5, 1e-8), help="JAX's")
    parser.add_argument("--examples", type=int, default=1024)
    parser.add_argument("--times", type=int, default=11)
    args = parser.parse_args()
    jax.config.update("jax_enable_x64", True)

    print("| problem | JAX: tolerance | error | ms | lamina: tolerance | error | ms | speed-up |")
    print("| --- |" + " ---: |" * 7)
    for problem in args.problems:
        rate, parameters, start, end = PROBLEMS[problem]
        generator = np.random.default_rng(0)
        inputs = {
            name: np.multiply(typical, generator.uniform(0.8, 1.2, (args.examples, *np.shape(typical))))
            for name, typical in (("parameters", parameters), ("starts", start))
        } | {"times": np.linspace(0, end, args.times)}
        operands = [jnp.asarray(each) for each in inputs.values()]
        reference = np.asarray(gradients_in_jax(rate, REFERENCE_TOLERANCE)(*operands))
        with tempfile.TemporaryDirectory() as folder:
            for name, values in inputs.items():
                np.save(Path(folder, name), values)
            for tolerance in args.tolerances:
                gradients = gradients_in_jax(rate, tolerance)
                error = error_of(gradients(*operands), reference)
                theirs = least_seconds(lambda: gradients(*operands).block_until_ready())
                own, achieved, ours = match_in_lamina(
                    args.program, problem, Path(folder), 256 * tolerance, reference, error
                )
                print(
                    f"| {problem} | {tolerance:g} | {error:.1e} | {1e3 * theirs:.1f} "
                    f"| {own} | {achieved:.1e} | {1e3 * ours:.1f} | {theirs / ours:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
