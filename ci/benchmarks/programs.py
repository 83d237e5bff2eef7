"""JAX programs of the kinds that people compile with XLA, each at a small and a benchmark size."""

import zlib
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# An array, or tuples of them.
Tree = Any
# A function, its arguments, and the numbers of those that are donated.
Program = tuple[Callable[..., Tree], list[Tree], tuple[int, ...]]


class Inputs:
    """Random arguments that depend only on the program's name."""

    def __init__(self, name: str, scale: int = 1) -> None:
        # The models multiply their widths and batches by this, to fill a GPU.
        self.scale = scale
        self._random = np.random.default_rng(zlib.crc32(name.encode()))

    def normal(self, *shape: int) -> Tree:
        return self._random.standard_normal(shape, np.float32)

    def weights(self, *shape: int) -> Tree:
        return self.normal(*shape) / shape[-2] ** 0.5

    def integers(self, below: int, *shape: int) -> Tree:
        return self._random.integers(0, below, shape, np.int32)


def _layer_norm(x: Tree) -> Tree:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def _attention_block(x: Tree, qkv: Tree, out: Tree, up: Tree, down: Tree, heads: int = 4) -> Tree:
    b, t, d = x.shape
    q, k, v = (
        z.reshape(b, t, heads, -1).transpose(0, 2, 1, 3)
        for z in jnp.split(_layer_norm(x) @ qkv, 3, -1)
    )
    scores = jnp.where(
        jnp.tril(jnp.ones((t, t), bool)), q @ k.swapaxes(-1, -2) / (d // heads) ** 0.5, -1e9
    )
    x = x + (jax.nn.softmax(scores) @ v).transpose(0, 2, 1, 3).reshape(b, t, d) @ out
    return x + jax.nn.gelu(_layer_norm(x) @ up) @ down


def _block_arguments(r: Inputs, b: int, t: int, d: int) -> list[Tree]:
    return [
        r.normal(b, t, d),
        r.weights(d, 3 * d),
        r.weights(d, d),
        r.weights(d, 4 * d),
        r.weights(4 * d, d),
    ]


def _lstm(xs: Tree, w: Tree, h: Tree) -> Tree:
    def step(carry: Tree, x: Tree) -> Tree:
        h, c = carry
        i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w, 4, -1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return lax.scan(step, (h, h), xs)[1]


def _convnet(x: Tree, k1: Tree, k2: Tree) -> Tree:
    for k in (k1, k2):
        x = jax.nn.relu(
            lax.conv_general_dilated(
                x, k, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
        )
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return x.mean((1, 2))


def mlp_train_step(r: Inputs, big: bool) -> Program:
    b, d = (256, 512) if big else (6, 12)

    def step(w1: Tree, w2: Tree, m1: Tree, m2: Tree, x: Tree, y: Tree) -> Tree:
        def loss(w1: Tree, w2: Tree) -> Tree:
            return -jnp.take_along_axis(
                jax.nn.log_softmax(jax.nn.relu(x @ w1) @ w2), y[:, None], 1
            ).mean()

        value, (g1, g2) = jax.value_and_grad(loss, (0, 1))(w1, w2)
        m1, m2 = 0.9 * m1 + g1, 0.9 * m2 + g2
        return w1 - 0.1 * m1, w2 - 0.1 * m2, m1, m2, value

    state = [r.weights(d, d), r.weights(d, 10), r.weights(d, d), r.weights(d, 10)]
    return step, [*state, r.normal(b, d), r.integers(10, b)], (0, 1, 2, 3)


def transformer_block(r: Inputs, big: bool) -> Program:
    return _attention_block, _block_arguments(r, *((4, 128, 256) if big else (2, 5, 16))), ()


def decode_with_cache(r: Inputs, big: bool) -> Program:
    t, d, vocabulary = (128, 128, 512) if big else (6, 8, 11)

    def decode(keys: Tree, values: Tree, table: Tree, w: Tree) -> Tree:
        def step(i: Tree, carry: Tree) -> Tree:
            token, keys, values, tokens = carry
            q, k, v = jnp.split(table[token] @ w, 3)
            keys, values = keys.at[i].set(k), values.at[i].set(v)
            weights = jax.nn.softmax(jnp.where(jnp.arange(t) <= i, keys @ q, -1e9))
            token = jnp.argmax(table @ (weights @ values))
            return token, keys, values, tokens.at[i].set(token)

        return lax.fori_loop(0, t, step, (1, keys, values, jnp.zeros(t, jnp.int32)))[1:]

    return (
        decode,
        [r.normal(t, d), r.normal(t, d), r.normal(vocabulary, d), r.weights(d, 3 * d)],
        (0, 1),
    )


def lstm_scan(r: Inputs, big: bool) -> Program:
    t, b, d = (100, 16, 128) if big else (5, 2, 6)
    return _lstm, [r.normal(t, b, d), r.weights(2 * d, 4 * d), r.normal(b, d)], ()


def convnet(r: Inputs, big: bool) -> Program:
    b, s, c = (8, 32, 32) if big else (2, 8, 4)
    return (
        _convnet,
        [r.normal(b, s, s, 3), r.weights(3, 3, 3, c), r.weights(3, 3, c, 2 * c) / c**0.5],
        (),
    )


def norm_gelu_softmax(r: Inputs, big: bool) -> Program:
    shape = (1024, 1024) if big else (4, 17)
    return (
        lambda x, g: jax.nn.softmax(jax.nn.gelu(_layer_norm(x) * g)),
        [r.normal(*shape), r.normal(shape[1])],
        (),
    )


def heat_stencil(r: Inputs, big: bool) -> Program:
    n, steps = (512, 50) if big else (7, 5)

    def step(_: Tree, u: Tree) -> Tree:
        return u.at[1:-1, 1:-1].set(
            0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        )

    return lambda u: lax.fori_loop(0, steps, step, u), [r.normal(n, n)], (0,)


def n_body(r: Inputs, big: bool) -> Program:
    n, steps = (512, 10) if big else (5, 4)

    def simulate(x: Tree, v: Tree, mass: Tree) -> Tree:
        def step(_: Tree, carry: Tree) -> Tree:
            x, v = carry
            d = x[None] - x[:, None]
            pull = jnp.abs(mass)[None, :] * lax.rsqrt((d * d).sum(-1) + 0.5) ** 3
            v = v + 0.001 * (d * pull[..., None]).sum(1)
            return x + 0.01 * v, v

        return lax.fori_loop(0, steps, step, (x, v))

    return simulate, [r.normal(n, 3), r.normal(n, 3), r.normal(n)], ()


def k_means(r: Inputs, big: bool) -> Program:
    n, d, k = (8192, 16, 16) if big else (20, 3, 3)

    def fit(points: Tree) -> Tree:
        def step(_: Tree, centres: Tree) -> Tree:
            nearest = jnp.argmin(((points[:, None] - centres[None]) ** 2).sum(-1), 1)
            sums = jnp.zeros_like(centres).at[nearest].add(points)
            return sums / jnp.maximum(jnp.zeros(k).at[nearest].add(1.0), 1.0)[:, None]

        return lax.fori_loop(0, 5, step, points[:k])

    return fit, [r.normal(n, d) + 20 * np.eye(k, d, dtype=np.float32)[np.arange(n) % k]], ()


def viterbi(r: Inputs, big: bool) -> Program:
    t, s = (2000, 32) if big else (7, 4)

    def decode(transition: Tree, emission: Tree) -> Tree:
        def forward(best: Tree, e: Tree) -> Tree:
            scores = best[:, None] + transition
            return scores.max(0) + e, scores.argmax(0)

        last, pointers = lax.scan(forward, emission[0], emission[1:])
        return lax.scan(lambda s, p: (p[s], s), last.argmax(), pointers, reverse=True)[1]

    return decode, [r.integers(100, s, s), r.integers(100, t, s)], ()


def runge_kutta(r: Inputs, big: bool) -> Program:
    steps = 20000 if big else 10

    def slope(y: Tree) -> Tree:
        return jnp.stack([y[1], -jnp.sin(y[0]) - 0.1 * y[1], y[0] - y[2]])

    def step(y: Tree, _: Tree) -> Tree:
        k1 = slope(y)
        k2 = slope(y + 0.005 * k1)
        k3 = slope(y + 0.005 * k2)
        y = y + 0.01 / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + 0.01 * k3))
        return y, y

    return lambda y: lax.scan(step, y, length=steps)[1], [r.normal(3) / 4], ()


def random_walk(r: Inputs, big: bool) -> Program:
    walkers, steps = (4096, 100) if big else (6, 5)

    def walk(x: Tree, seed: Tree) -> Tree:
        def step(x: Tree, key: Tree) -> Tree:
            return x + jax.random.randint(key, x.shape, -3, 4), x.sum()

        return lax.scan(step, x, jax.random.split(jax.random.key(seed), steps))

    return walk, [r.integers(9, walkers), r.integers(99)], ()


def floyd_warshall(r: Inputs, big: bool) -> Program:
    n = 256 if big else 6
    return (
        lambda d: lax.fori_loop(0, n, lambda k, d: jnp.minimum(d, d[:, k, None] + d[None, k]), d),
        [r.integers(99, n, n)],
        (0,),
    )


def edit_distance(r: Inputs, big: bool) -> Program:
    n = 400 if big else 7

    def distance(a: Tree, b: Tree) -> Tree:
        def row(above: Tree, item: Tree) -> Tree:
            i, letter = item

            def cell(left: Tree, z: Tree) -> Tree:
                value = jnp.minimum(jnp.minimum(left, z[0]) + 1, z[1] + (letter != z[2]))
                return value, value

            return jnp.append(i + 1, lax.scan(cell, i + 1, (above[1:], above[:-1], b))[1]), None

        return lax.scan(row, jnp.arange(n + 1), (jnp.arange(n), a))[0]

    return distance, [r.integers(4, n), r.integers(4, n)], ()


PROGRAMS = [
    mlp_train_step,
    transformer_block,
    decode_with_cache,
    lstm_scan,
    convnet,
    norm_gelu_softmax,
    heat_stencil,
    n_body,
    k_means,
    viterbi,
    runge_kutta,
    random_walk,
    floyd_warshall,
    edit_distance,
]
