"""Whole models in plain JAX, in the form of programs.py. They have one size."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from programs import Inputs, Program, Tree


def _normalize(x: Tree, axes: int | tuple[int, ...] = -1) -> Tree:
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def _cross_entropy(logits: Tree, labels: Tree) -> Tree:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def _adam_step(model: Callable[[Tree, Tree], Tree], weights: Tree, x: Tree, y: Tree) -> Program:
    """One step on a flat list of the weights and their two moments, which are donated."""
    leaves, structure = jax.tree.flatten(weights)
    count = len(leaves)

    def loss(flat: Tree, x: Tree, y: Tree) -> Tree:
        return _cross_entropy(model(jax.tree.unflatten(structure, flat), x).astype("f4"), y)

    def step(*arguments: Tree) -> Tree:
        old, means, squares = (arguments[i * count : (i + 1) * count] for i in range(3))
        value, gradients = jax.value_and_grad(loss)(list(old), *arguments[-2:])
        new_means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
        new_squares = [0.99 * v + 0.01 * g * g for v, g in zip(squares, gradients, strict=True)]
        triples = zip(old, new_means, new_squares, strict=True)
        new = [w - 1e-3 * m * lax.rsqrt(v + 1e-8) for w, m, v in triples]
        return *new, *new_means, *new_squares, value

    moments = [np.zeros_like(leaf) for leaf in 2 * leaves]
    return step, [*leaves, *moments, x, y], tuple(range(3 * count))


def _gpt_weights(r: Inputs, layers: int, width: int, words: int) -> Tree:
    width *= r.scale
    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = [[r.weights(*shape) for shape in shapes] for _ in range(layers)]
    return r.normal(words, width), blocks, r.weights(width, words)


def _gpt(weights: Tree, tokens: Tree, dtype: Tree = jnp.float32) -> Tree:
    table, blocks, head = jax.tree.map(lambda w: w.astype(dtype), weights)
    x = table[tokens]
    for qkv, out, up, down in blocks:
        parts = jnp.split(_normalize(x) @ qkv, 3, -1)
        q, k, v = (part.reshape(*tokens.shape, -1, 64) for part in parts)
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ out
        x += jax.nn.gelu(_normalize(x) @ up) @ down
    return _normalize(x) @ head


def gpt_train(r: Inputs, _: bool) -> Program:
    tokens = [r.integers(4096, 4 * r.scale, 256) for _ in "xy"]
    return _adam_step(_gpt, _gpt_weights(r, layers=4, width=384, words=4096), *tokens)


def gpt_train_bf16(r: Inputs, _: bool) -> Program:
    tokens = [r.integers(4096, 4 * r.scale, 256) for _ in "xy"]
    weights = _gpt_weights(r, layers=2, width=384, words=4096)
    return _adam_step(lambda w, x: _gpt(w, x, jnp.bfloat16), weights, *tokens)


def _inference(model: Callable[[Tree, Tree], Tree], weights: Tree, x: Tree) -> Program:
    leaves, structure = jax.tree.flatten(weights)
    return lambda x, *flat: model(jax.tree.unflatten(structure, flat), x), [x, *leaves], ()


def gpt_long_prompt(r: Inputs, _: bool) -> Program:
    weights = _gpt_weights(r, layers=2, width=384, words=512)
    return _inference(_gpt, weights, r.integers(512, 1, 2048 * r.scale))


def _resnet_weights(r: Inputs) -> Tree:
    def kernel(side: int, inputs: int, outputs: int) -> Tree:
        return r.weights(side, side, inputs, outputs) / side

    widths = [(48, 48), (48, 96), (96, 192)]
    blocks = [[kernel(3, a, b), kernel(3, b, b), kernel(1, a, b)] for a, b in widths]
    return kernel(3, 3, 48), blocks, r.weights(192, 10)


def _resnet(weights: Tree, images: Tree) -> Tree:
    def convolve(x: Tree, w: Tree, stride: int = 1) -> Tree:
        roles = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(x, w, (stride, stride), "SAME", dimension_numbers=roles)
        return _normalize(y.reshape(*y.shape[:3], -1, 8), (1, 2, 4)).reshape(y.shape)

    stem, blocks, head = weights
    x = convolve(images, stem)
    for first, second, shortcut in blocks:
        stride = first.shape[3] // first.shape[2]
        y = convolve(jax.nn.silu(convolve(x, first, stride)), second)
        x = jax.nn.silu(y + convolve(x, shortcut, stride))
    return x.mean((1, 2)) @ head


def resnet_train(r: Inputs, _: bool) -> Program:
    weights, images = _resnet_weights(r), 16 * r.scale**2
    return _adam_step(_resnet, weights, r.normal(images, 32, 32, 3), r.integers(10, images))


def resnet_one_image(r: Inputs, _: bool) -> Program:
    return _inference(_resnet, _resnet_weights(r), r.normal(1, 112 * r.scale, 112 * r.scale, 3))


def gru_train(r: Inputs, _: bool) -> Program:
    rows = 24 * r.scale**2

    def model(weights: Tree, tokens: Tree) -> Tree:
        table, recurrent, head = weights

        def cell(h: Tree, x: Tree) -> Tree:
            reset, keep, fresh = jnp.split(h @ recurrent, 3, -1)
            x_reset, x_keep, x_fresh = jnp.split(x, 3, -1)
            gate = jax.nn.sigmoid(keep + x_keep)
            candidate = jnp.tanh(x_fresh + jax.nn.sigmoid(reset + x_reset) * fresh)
            h = gate * h + (1 - gate) * candidate
            return h, h

        return lax.scan(cell, jnp.zeros((rows, 192), "f4"), table[tokens])[1] @ head

    weights = r.normal(120, 576), r.weights(192, 576), r.weights(192, 120)
    return _adam_step(model, weights, r.integers(120, 80, rows), r.integers(120, 80, rows))


MODELS = [gpt_train, gpt_train_bf16, gpt_long_prompt, resnet_train, resnet_one_image, gru_train]
