"""What XLA's compilers are told beside a module."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxlib import _jax


def count_in_header(text: str, name: str) -> int:
    match = re.search(rf"^\s*HloModule .*\b{name}=(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else 1


def compile_options(text: str, flags: Sequence[str], dump_to: str) -> Any:
    """Flags are `name=value`. The module's header says how many devices it is for."""
    options = _jax.CompileOptions()
    options.num_replicas = count_in_header(text, "replica_count")
    options.num_partitions = count_in_header(text, "num_partitions")
    devices = np.arange(options.num_replicas * options.num_partitions)
    options.device_assignment = _jax.DeviceAssignment.create(
        devices.reshape(options.num_replicas, options.num_partitions)
    )
    options.executable_build_options.use_spmd_partitioning = options.num_partitions > 1
    options.executable_build_options.use_shardy_partitioner = "xla.sdy." in text
    overrides: list[tuple[str, bool | int | str]] = [
        (name, {"true": True, "false": False}.get(value, int(value) if value.isdigit() else value))
        for name, _, value in (flag.partition("=") for flag in flags)
    ]
    if dump_to:
        overrides += [
            ("xla_dump_to", dump_to),
            ("xla_dump_hlo_pass_re", ".*"),
            ("xla_dump_large_constants", True),
            ("xla_dump_hlo_as_text", True),
        ]
    options.env_option_overrides = overrides
    return options
