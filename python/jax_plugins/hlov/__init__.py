"""JAX calls `initialize` as it starts. Unless hlov is asked for, that does nothing."""

import os
from pathlib import Path

import jax


def initialize() -> None:
    is_platform = "hlov" in (jax.config.jax_platforms or "").split(",")
    # `hlov check -- PROGRAM` sets this.
    dump = os.environ.get("HLOV_KEEP_INPUTS_IN")
    if not is_platform and not dump:
        return
    from hlov import _jax

    if is_platform:
        _jax.register_platform()
    if dump:
        _jax.keep_first_inputs(Path(dump))
