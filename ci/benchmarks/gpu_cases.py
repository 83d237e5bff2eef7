"""Writes small modules that take each library path, type and math function of the GPU back end.

Each has f32 arguments and converts them itself, and widens narrow results to f32. NAME.flags has
its tolerance, and then its flags for `hlov compile`.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from beside_xla import write_lowered
from jax import lax
from programs import Inputs, Tree

# Relative and absolute, for a result that is not exact.
TOLERANCES = {
    "float16": 1e-2,
    "bfloat16": 4e-2,
    "float32": 1e-4,
    "complex64": 1e-3,
    "float64": 1e-11,
    "complex128": 1e-10,
}
REALS = ["float16", "bfloat16", "float32", "float64"]
WIDE = ["float32", "float64", "complex64", "complex128"]
HAS_F8 = "--processor sm_90"


@dataclass
class Case:
    name: str
    function: Callable[..., Tree]
    shapes: list[tuple[int, ...]]
    dtype: str
    # Its arguments are -1, 0 and 1, so that not even TF32 or a bf16 result has to round.
    is_exact: bool = False
    flags: str = ""
    # For a GPU, JAX hides Cholesky in a call of its own.
    platform: str = "cuda"

    def arguments(self) -> list[Tree]:
        random = Inputs(self.name)
        if self.is_exact:
            return [(random.integers(3, *shape) - 1).astype("f4") for shape in self.shapes]
        return [random.normal(*shape) for shape in self.shapes]

    def on_f32(self, *arguments: Tree) -> list[Tree]:
        if self.dtype.startswith("complex"):
            arguments = tuple(lax.complex(x, jnp.flip(x)) for x in arguments)
        results = self.function(*(x.astype(self.dtype) for x in arguments))
        return [x.astype("f4") if x.dtype.itemsize < 4 else x for x in jax.tree.leaves(results)]


def dot(x: Tree, y: Tree, sides: tuple[int, int], result: str) -> Tree:
    dimensions = (([sides[0]], [sides[1]]), ([0], [0]))
    return lax.dot_general(x, y, dimensions, preferred_element_type=result)


def mixed_f8(x: Tree, y: Tree) -> Tree:
    return lax.dot(x.astype("float8_e5m2"), y.astype("float8_e4m3fn"), preferred_element_type="f4")


def products() -> Iterator[Case]:
    pairs = [(dtype, dtype) for dtype in TOLERANCES]
    pairs += [("float16", "float32"), ("bfloat16", "float32"), ("int8", "int32")]
    pairs += [("float8_e4m3fn", "bfloat16"), ("float8_e4m3fn", "float32")]
    for (dtype, result), (lhs, rhs) in itertools.product(pairs, [(1, 1), (1, 2), (2, 1), (2, 2)]):
        shapes = [
            (2, 64, 48) if lhs == 1 else (2, 48, 64),
            (2, 64, 80) if rhs == 1 else (2, 80, 64),
        ]
        yield Case(
            f"dot_{dtype}_{result}_{lhs}{rhs}",
            partial(dot, sides=(lhs, rhs), result=result),
            [*shapes],
            dtype,
            is_exact=True,
            flags=HAS_F8 if dtype.startswith("float8") else "",
        )
    for dtype, (name, addend) in itertools.product(REALS, [("bias", (81,)), ("addend", (47, 81))]):
        operands = [(47, 63), (63, 81), addend]
        yield Case(f"{name}_{dtype}", lambda x, w, b: x @ w + b, operands, dtype, is_exact=True)
    yield Case("dot_e5m2", mixed_f8, [(48, 64), (64, 80)], "float32", is_exact=True, flags=HAS_F8)
    many: list[tuple[int, ...]] = [(65537, 1, 2), (65537, 2, 2)]
    yield Case("dot_many_batches", jnp.matmul, many, "float32", is_exact=True)
    large: list[tuple[int, ...]] = [(256, 256), (256, 256)]
    yield Case("dot_tf32", jnp.dot, large, "float32", is_exact=True)
    # TF32 would be off by a hundred times the tolerance.
    yield Case("dot_highest", partial(jnp.dot, precision="highest"), large, "float32")


def with_gradients(x: Tree, w: Tree, options: dict[str, Tree]) -> Tree:
    space = "DHW"[5 - x.ndim :]
    roles = (f"N{space}C", f"{space}IO", f"N{space}C")
    y, pull_back = jax.vjp(
        partial(lax.conv_general_dilated, dimension_numbers=roles, **options), x, w
    )
    return y, pull_back(jnp.sign(y))


def convolutions() -> Iterator[Case]:
    image, kernel = (4, 12, 12, 16), (3, 3, 16, 16)
    forms: dict[str, tuple[tuple[int, ...], tuple[int, ...], dict[str, Tree]]] = {
        "plain": (image, kernel, {}),
        "strided": (image, kernel, {"window_strides": (2, 2)}),
        "dilated": (image, kernel, {"rhs_dilation": (2, 2)}),
        "transposed": (image, kernel, {"lhs_dilation": (2, 2), "padding": [(2, 1), (2, 1)]}),
        "grouped": (image, (3, 3, 4, 32), {"feature_group_count": 4}),
        "depthwise": ((4, 12, 12, 64), (3, 3, 1, 64), {"feature_group_count": 64}),
        "line": ((4, 96, 16), (5, 16, 16), {}),
        "volume": ((2, 6, 6, 6, 8), (3, 3, 3, 8, 8), {}),
    }
    for dtype, (name, (x, w, own)) in itertools.product(REALS, forms.items()):
        options = {"window_strides": (1,) * (len(x) - 2), "padding": "SAME", **own}
        function = partial(with_gradients, options=options)
        yield Case(f"convolution_{name}_{dtype}", function, [x, w], dtype, is_exact=True)
    # Large enough for TF32, which would be off by a hundred times the tolerance.
    highest = partial(lax.conv, window_strides=(1, 1), padding="SAME", precision="highest")
    yield Case("convolution_highest", highest, [(4, 16, 16, 16), (16, 16, 3, 3)], "float32")


def transforms(x: Tree) -> Tree:
    scale = 1 / 64
    real = jnp.fft.rfft2(x.real) * scale
    return jnp.fft.fft(x) * scale, jnp.fft.ifft2(x), real, jnp.fft.irfft2(x), jnp.fft.irfft(x, 101)


def linear_algebra(a: Tree, b: Tree) -> Tree:
    a = a / a.shape[-1] + 2 * jnp.eye(a.shape[-1], dtype=a.dtype)
    solve = partial(lax.linalg.triangular_solve, a, b)
    return (
        lax.linalg.cholesky(a),
        solve(left_side=True, lower=True),
        solve(left_side=True, transpose_a=True, conjugate_a=True),
        solve(left_side=False, unit_diagonal=True, transpose_a=True),
    )


def failed_cholesky(a: Tree) -> Tree:
    return jnp.isnan(lax.linalg.cholesky(-jnp.abs(a))[:, -1, -1])


def softmax_near_one(x: Tree) -> Tree:
    """An absolute tolerance would hide any fault in values as small as a softmax has."""
    return jax.nn.softmax(x) * x.shape[-1]


def attention(q: Tree, k: Tree, v: Tree) -> Tree:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True)


def math_functions(x: Tree, y: Tree) -> Tree:
    anywhere = [lax.exp, lax.expm1, lax.sin, lax.cos, lax.tanh, lax.logistic, lax.abs, lax.sign]
    if jnp.iscomplexobj(x):
        return [f(x) for f in [*anywhere, lax.log, lax.log1p, lax.sqrt, lax.rsqrt]], x / y, x**y
    anywhere += [lax.erf, lax.cbrt, lax.atan, lax.asinh, lax.sinh, lax.cosh, lax.floor, lax.round]
    positive, small = abs(x) + 0.5, jnp.clip(x, -0.9, 0.9)
    return (
        [f(x) for f in anywhere],
        [f(positive) for f in [lax.log, lax.log1p, lax.sqrt, lax.rsqrt]],
        [f(small) for f in [lax.tan, lax.asin, lax.acos, lax.atanh]],
        [lax.acosh(positive + 1), lax.atan2(x, y), positive**y, y / positive, lax.rem(y, positive)],
    )


def relax(x: Tree) -> Tree:
    return lax.fori_loop(0, 9, lambda _, x: jnp.maximum(x.T, jnp.roll(x, 1, 0)) - x[0], x)


def sum_in_bins(x: Tree) -> Tree:
    return jnp.zeros(64, x.dtype).at[jnp.arange(x.size) % 61].add(x)


def own_kernels() -> Iterator[Case]:
    for dtype in ["bfloat16", "float32", "float64"]:
        yield Case(f"radix_sort_{dtype}", jnp.argsort, [(17000,)], dtype)
        yield Case(f"bitonic_sort_{dtype}", jnp.argsort, [(3, 1500)], dtype)
        yield Case(f"top_k_{dtype}", partial(lax.top_k, k=9), [(3, 5000)], dtype)
        yield Case(f"softmax_{dtype}", softmax_near_one, [(128, 300)], dtype)
    for dtype in ["bfloat16", "float32"]:
        heads: list[tuple[int, ...]] = [(1, 200, 2, 32)] * 3
        yield Case(f"attention_{dtype}", attention, heads, dtype, flags="--min-parallel-work 1")
    yield Case("scan", jnp.cumsum, [(50000,)], "int32", is_exact=True)
    yield Case("cooperative_loop", relax, [(200, 200)], "int32", is_exact=True)
    for dtype in ["int8", "float16", "float32", "complex128"]:
        yield Case(f"scatter_{dtype}", sum_in_bins, [(4000,)], dtype, is_exact=True)


def all_cases() -> Iterator[Case]:
    yield from itertools.chain(products(), convolutions(), own_kernels())
    for dtype in ["complex64", "complex128"]:
        yield Case(f"fft_{dtype}", transforms, [(4, 60, 101)], dtype)
    for dtype in WIDE:
        yield Case(f"solve_{dtype}", linear_algebra, [(2, 64, 64)] * 2, dtype, platform="tpu")
    yield Case("cholesky_fails", failed_cholesky, [(2, 64, 64)], "float32", platform="tpu")
    for dtype in TOLERANCES:
        yield Case(f"math_{dtype}", math_functions, [(500,)] * 2, dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    jax.config.update("jax_enable_x64", True)
    for case in all_cases():
        arguments = case.arguments()
        traced = jax.jit(case.on_f32).trace(*arguments)
        write_lowered(
            traced.lower(lowering_platforms=(case.platform,)), folder / f"{case.name}.hlo"
        )
        np.savez(folder / f"{case.name}.inputs.npz", *arguments)
        tolerance = 0 if case.is_exact else TOLERANCES[case.dtype]
        (folder / f"{case.name}.flags").write_text(f"{tolerance} {case.flags}\n")


if __name__ == "__main__":
    main()
