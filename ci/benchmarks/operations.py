"""Single operations, in the form of programs.py. The small size has a hundredth of the data."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from programs import Inputs, Program, Tree


def operation(
    name: str, function: Callable[..., Tree], *shapes: tuple[int, ...], dtype: str = "f4"
) -> Callable[[Inputs, bool], Program]:
    """A negative size is the one that shrinks, to a tenth."""

    def argument(r: Inputs, shape: list[int]) -> Tree:
        if dtype[0] == "i":
            return r.integers(100, *shape).astype(dtype)
        values = r.normal(*shape)
        return (values + 1j * r.normal(*shape) if dtype[0] == "c" else values).astype(dtype)

    def program(r: Inputs, big: bool) -> Program:
        shrunk = 1 if big else 10
        sizes = [[size if size > 0 else -size // shrunk for size in shape] for shape in shapes]
        return function, [argument(r, shape) for shape in sizes], ()

    program.__name__ = name
    return program


def _convolve(x: Tree, w: Tree, stride: int = 1, roles: str = "NHWC HWIO NHWC") -> Tree:
    groups = x.shape[3] if w.shape[2] == 1 else 1
    strides, numbers = (stride, stride), tuple(roles.split())
    return lax.conv_general_dilated(
        x, w, strides, "SAME", dimension_numbers=numbers, feature_group_count=groups
    )


def _gradient(function: Callable[..., Tree], count: int = 1) -> Tree:
    return jax.grad(lambda *xs: (function(*xs) ** 2).mean(), tuple(range(count)))


def _in_bf16(a: Tree, b: Tree) -> Tree:
    return jnp.matmul(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type="f4")


def _max_pool(x: Tree) -> Tree:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


MATRIX = (-1500, -1500)
SQUARE = (-700, -700)
IMAGES = (8, -50, -50, 48)
best_product = operation("matmul_f32", jnp.matmul, (-1152, -1152), (-1152, -1152))
OPERATIONS = [
    best_product,
    operation("matmul_f64", jnp.matmul, SQUARE, SQUARE, dtype="f8"),
    operation("matmul_bf16", _in_bf16, SQUARE, SQUARE),
    operation(
        "matmul_s8", partial(jnp.dot, preferred_element_type="i4"), SQUARE, SQUARE, dtype="i1"
    ),
    operation("matmul_s32", jnp.matmul, (-400, -400), (-400, -400), dtype="i4"),
    operation("matmul_c64", jnp.matmul, (-400, -400), (-400, -400), dtype="c8"),
    operation("matmul_transposed", lambda a, b: a @ b.T, (-700, -900), (-600, -900)),
    operation("matmul_skinny", jnp.matmul, (8, -2000), (-2000, -2000)),
    operation("matmul_batched", jnp.matmul, (-200, -100, 8, 8), (-200, -100, 8, 8)),
    operation("matrix_times_vector", jnp.matmul, (-3000, -3000), (-3000,)),
    operation("vector_times_matrix", jnp.matmul, (-3000,), (-3000, -1010)),
    operation("convolution", _convolve, IMAGES, (3, 3, 48, 96)),
    operation(
        "convolution_nchw",
        partial(_convolve, roles="NCHW OIHW NCHW"),
        (8, 48, -30, -30),
        (96, 48, 3, 3),
    ),
    operation("convolution_depthwise", _convolve, IMAGES, (3, 3, 1, 48)),
    operation(
        "convolution_gradient", _gradient(partial(_convolve, stride=2), 2), IMAGES, (3, 3, 48, 96)
    ),
    operation("max_pool_gradient", _gradient(_max_pool), IMAGES),
    operation("softmax_gradient", _gradient(jax.nn.softmax), MATRIX),
    operation("sum", jnp.sum, MATRIX),
    operation("column_variances", lambda x: x.var(0), MATRIX),
    operation("argmax", lambda x: x.argmax(1), MATRIX),
    operation("cumulative_sum", lambda x: x.cumsum(1), MATRIX),
    operation("transpose", lambda x: x.T + x, MATRIX),
    operation("pad", lambda x: jnp.pad(x, 3), MATRIX),
    operation("gather", lambda x: x[x[:, 0]], MATRIX, dtype="i4"),
    operation("histogram", lambda x: jnp.zeros(100, "i4").at[x].add(1), SQUARE, dtype="i4"),
    operation("argsort", jnp.argsort, SQUARE),
    operation("top_k", lambda x: lax.top_k(x, 10), MATRIX),
    operation("fft_2d", jnp.fft.fft2, (-640, -640), dtype="c8"),
    operation("fft_real", jnp.fft.rfft, (-300, -1000)),
    operation("fft_prime", jnp.fft.fft, (-100, 1009), dtype="c8"),
    operation("gelu", partial(jax.nn.gelu, approximate=False), MATRIX),
    operation("tanh_f64", jnp.tanh, SQUARE, dtype="f8"),
    operation("divide_c64", lambda z: z / (z + 9), SQUARE, dtype="c8"),
    operation("divide_s32", lambda x: 1_000_000 // (x + 1), SQUARE, dtype="i4"),
    operation(
        "solve", lambda a: jnp.linalg.solve(a + 60 * jnp.eye(len(a), dtype="f4"), a), (-400, -400)
    ),
]
