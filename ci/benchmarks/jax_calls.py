"""Times calls through JAX on hlov and on XLA's CPU, in one process: JAX_PLATFORMS=hlov,cpu."""

import time
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


def warm_microseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    calls = 2000
    jitted = jax.jit(function)
    times = timeit.repeat(lambda: jitted(*arguments).block_until_ready(), number=calls, repeat=7)
    return min(times) / calls * 1e6


def first_milliseconds(function: Callable[..., Any], arguments: Sequence[Any]) -> float:
    jax.clear_caches()
    start = time.perf_counter()
    jax.block_until_ready(jax.jit(function)(*arguments))
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    cases: list[tuple[str, Callable[..., Any], int]] = [
        ("x + 1", lambda x: x + 1, 1),
        ("200 arguments", lambda *xs: sum(xs), 200),
    ]
    for name, function, count in cases:
        for platform in ["cpu", "hlov"]:
            device = jax.devices(platform)[0]
            arguments = [jax.device_put(np.ones(8, np.float32), device) for _ in range(count)]
            first = min(first_milliseconds(function, arguments) for _ in range(3))
            warm = warm_microseconds(function, arguments)
            print(f"{name:14} {platform:5} first call {first:7.1f} ms, warm {warm:6.1f} us")


if __name__ == "__main__":
    main()
