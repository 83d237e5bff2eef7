"""Compiles and runs HLO text on XLA's CPU back end. Needs only jax."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxlib import _hlo, _jax

Arrays = list[Any]


def compile_hlo(
    text: str, flags: Sequence[str], dump_to: str = ""
) -> Callable[[Arrays], tuple[Arrays, Arrays]]:
    """Gives a function from inputs to the outputs, and the inputs afterwards (None if donated)."""
    jax.config.update("jax_enable_x64", True)
    device = jax.devices("cpu")[0]
    options = _jax.CompileOptions()
    options.env_option_overrides = [
        (name, {"true": True, "false": False}.get(value, int(value) if value.isdigit() else value))
        for name, _, value in (flag.partition("=") for flag in flags)
    ]
    if dump_to:
        debug = options.executable_build_options.debug_options
        debug.xla_dump_to, debug.xla_dump_hlo_pass_re = dump_to, ".*"
        options.env_option_overrides += [("xla_dump_large_constants", True)]
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    program = _jax.mlir.hlo_to_stablehlo(proto)
    executable = device.client.compile_and_load(program, _jax.DeviceList((device,)), options)

    def run(inputs: Arrays) -> tuple[Arrays, Arrays]:
        # A buffer that numpy still owns would not be donated.
        placed = [jax.device_put(np.array(array), device, may_alias=False) for array in inputs]
        outputs = [np.array(output) for output in executable.execute(placed)]
        return outputs, [None if array.is_deleted() else np.array(array) for array in placed]

    return run
