"""Times calls through JAX on hlov and on XLA's CPU, in one process: JAX_PLATFORMS=hlov,cpu.

An argument names a file whose BENCHMARKS are to be timed in place of those of programs.py.
"""

import runpy
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import programs


def warm_microseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    calls = 2000
    jitted = jax.jit(function)
    times = timeit.repeat(lambda: jitted(*arguments).block_until_ready(), number=calls, repeat=7)
    return min(times) / calls * 1e6


def first_milliseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    """Tracing, compiling and one run."""
    times = []
    for _ in range(3):
        jax.clear_caches()
        start = time.perf_counter()
        jax.block_until_ready(jax.jit(function)(*arguments))
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def compare(
    name: str,
    measure: Callable[[Callable[..., Any], Sequence[Any]], float],
    function: Callable[..., Any],
    arguments: Sequence[Any],
) -> None:
    xla, hlov = (
        measure(function, jax.device_put(arguments, jax.devices(each)[0]))
        for each in ["cpu", "hlov"]
    )
    print(f"{name:28} XLA {xla:8.1f}  hlov {hlov:8.1f}  {xla / hlov:4.1f} times", flush=True)


def main() -> None:
    print("A warm call, in microseconds")
    small = np.ones(8, np.float32)
    compare("x + 1", warm_microseconds, lambda x: x + 1, [small])
    compare("a sum of 200 arguments", warm_microseconds, lambda *xs: sum(xs), [small] * 200)

    print("The first call, in milliseconds")
    listed = runpy.run_path(sys.argv[1])["BENCHMARKS"] if len(sys.argv) > 1 else programs.PROGRAMS
    for program in listed:
        function, arguments, _ = program(programs.Inputs(program.__name__), False)
        compare(program.__name__, first_milliseconds, function, arguments)


if __name__ == "__main__":
    main()
