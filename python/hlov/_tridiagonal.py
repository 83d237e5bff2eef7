"""`tridiagonal_solve` with `perturb_singular`, for which JAX has no rule but on its own platforms.

Gaussian elimination with row exchanges gives an upper triangle of three diagonals. A pivot below
eps times the triangle's largest element is raised to that, so that a singular matrix gives a large
but finite solution, as inverse iteration needs.
"""

from typing import Any

import jax
import jax.numpy as jnp


def solve_perturbed(lower: Any, diagonal: Any, upper: Any, right: Any) -> Any:
    if right.size == 0:
        return right
    solve = jnp.vectorize(_solve_one, signature="(n),(n),(n),(n,k)->(n,k)")
    return solve(lower, diagonal, upper, right)


def _solve_one(lower: Any, diagonal: Any, upper: Any, right: Any) -> Any:
    # A row is three coefficients from the column that is being eliminated, and then its right side.
    bands = jnp.stack([lower, diagonal, upper.at[-1].set(0)], axis=1)
    rows = jnp.concatenate([bands, right], axis=1)

    def from_next_column(row: Any) -> Any:
        return row.at[:2].set(row[1:3]).at[2].set(0)

    def eliminate(pending: Any, following: Any) -> tuple[Any, Any]:
        exchanges = jnp.abs(following[0]) > jnp.abs(pending[0])
        pivot_row = jnp.where(exchanges, following, pending)
        other = jnp.where(exchanges, pending, following)
        factor = other[0] / jnp.where(pivot_row[0] == 0, 1, pivot_row[0])
        return from_next_column(other - factor * pivot_row), pivot_row

    last, triangle = jax.lax.scan(eliminate, from_next_column(rows[0]), rows[1:])
    triangle = jnp.concatenate([triangle, last[None]])
    largest = jnp.abs(triangle[:, :3]).max()
    least = jnp.finfo(right.dtype).eps * jnp.where(largest == 0, 1, largest)

    def substitute(later: tuple[Any, Any], row: Any) -> tuple[tuple[Any, Any], Any]:
        raised = jnp.copysign(least, row[0].real).astype(row.dtype)
        pivot = jnp.where(jnp.abs(row[0]) < least, raised, row[0])
        unknowns = (row[3:] - row[1] * later[0] - row[2] * later[1]) / pivot
        return (unknowns, later[0]), unknowns

    zeros = jnp.zeros_like(right[0])
    return jax.lax.scan(substitute, (zeros, zeros), triangle, reverse=True)[1]
