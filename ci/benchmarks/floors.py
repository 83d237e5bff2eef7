"""The least time that a program's arithmetic and its memory traffic allow."""

import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

MOVES = {
    "broadcast_in_dim",
    "concatenate",
    "convert_element_type",
    "dynamic_slice",
    "dynamic_update_slice",
    "gather",
    "iota",
    "reshape",
    "scatter",
    "slice",
    "split",
    "squeeze",
    "transpose",
}
THREEFRY_OPERATIONS = 36


def count_operations(jaxpr: Any) -> int:
    """A multiply-add counts twice, any other function of an element once, and moving data not."""
    total = 0
    for equation in jaxpr.eqns:
        name, attributes = equation.primitive.name, equation.params
        shapes = [value.aval.shape for value in [*equation.invars, *equation.outvars]]
        if inner := list(core.jaxprs_in_params(attributes)):
            total += attributes.get("length", 1) * sum(map(count_operations, inner))
        elif name == "dot_general":
            contracted = attributes["dimension_numbers"][0][0]
            total += 2 * math.prod(shapes[-1]) * math.prod(shapes[0][d] for d in contracted)
        elif name == "conv_general_dilated":
            features = shapes[1][attributes["dimension_numbers"].rhs_spec[0]]
            total += 2 * math.prod(shapes[-1]) * math.prod(shapes[1]) // features
        elif name not in MOVES:
            each = THREEFRY_OPERATIONS if name == "random_bits" else 1
            total += each * max(map(math.prod, shapes))
    return total


def best_ms(run: Callable[[], Any]) -> float:
    times = []
    for _ in range(20):
        start = time.perf_counter()
        jax.block_until_ready(run())
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


class Machine:
    """The rates of a large matrix product and of a pass over memory, at their best under XLA."""

    def __init__(self) -> None:
        # 4 MiB, or on a GPU enough to outgrow its cache.
        side = 1024 if jax.default_backend() == "cpu" else 8192
        matrix = jnp.ones((side, side), jnp.float32)
        self.operations_per_ms = 2 * side**3 / best_ms(lambda: matrix @ matrix)
        self.bytes_per_ms = 2 * matrix.nbytes / best_ms(lambda: -matrix)

    def __str__(self) -> str:
        return f"{self.operations_per_ms / 1e6:.0f} GFLOP/s and {self.bytes_per_ms / 1e6:.0f} GB/s"

    def floor_ms(self, operations: int, traffic: int) -> float:
        return float(max(operations / self.operations_per_ms, traffic / self.bytes_per_ms))
