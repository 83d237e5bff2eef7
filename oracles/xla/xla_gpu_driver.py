"""Compiles HLO text for an H100, with no GPU and no driver. Needs a jaxlib for CUDA.

It calls the CUDA plugin through PJRT's C interface, which takes HLO as it is. JAX's own way in
goes through StableHLO, which lacks some ops.
"""

import ctypes
import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxlib import _hlo

if TYPE_CHECKING:
    # hlov joins the files into one program.
    from xla_options import compile_options

# A GpuTargetConfigProto. Without the runtime's version, XLA would not use FP8 products.
TARGET = b"""
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
runtime_version { major: 12 minor: 9 }
dnn_version_info { major: 9 minor: 10 patch: 2 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472 l2_cache_size: 52428800
  device_memory_size: 84978434048 memory_bandwidth: 3352320000000
}
"""

# The words of PJRT_Api that hold these functions. The table only grows at its end.
FUNCTIONS = {
    "Error_Destroy": 5,
    "Error_Message": 6,
    "Plugin_Initialize": 8,
    "Executable_Destroy": 45,
    "TopologyDescription_Create": 87,
    "Compile": 94,
}
WORD = ctypes.sizeof(ctypes.c_uint64)


def address_and_size(data: bytes) -> list[int]:
    """The caller keeps `data` alive."""
    return [ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0, len(data)]


def structure(*fields: int) -> list[int]:
    """Each of PJRT's structures starts with its size and a pointer to extensions."""
    return [WORD * (2 + len(fields)), 0, *fields]


def in_memory(words: Sequence[int]) -> Any:
    return (ctypes.c_uint64 * len(words))(*words)


class Plugin:
    def __init__(self) -> None:
        package = importlib.util.find_spec("jax_plugins.xla_cuda12")
        if package is None or package.origin is None:
            raise ImportError("this jaxlib has no plugin for CUDA")
        library = ctypes.CDLL(str(Path(package.origin).with_name("xla_cuda_plugin.so")))
        library.GetPjrtApi.restype = ctypes.POINTER(ctypes.c_uint64)
        self.table = library.GetPjrtApi()
        self.call("Plugin_Initialize")

    def call(self, name: str, *fields: int) -> list[int]:
        """Gives the fields as the function leaves them."""
        arguments = in_memory(structure(*fields))
        returns = None if name.startswith("Error_") else ctypes.c_uint64
        error = ctypes.CFUNCTYPE(returns, ctypes.c_void_p)(self.table[FUNCTIONS[name]])(arguments)
        if error:
            _, address, size = self.call("Error_Message", error, 0, 0)
            message = ctypes.string_at(address, size).decode()
            self.call("Error_Destroy", error)
            raise RuntimeError(message)
        return list(arguments[2:])


PLUGIN = Plugin()


@functools.cache
def topology(devices: int) -> int:
    values = {b"target_config": TARGET, b"topology": b"1x1x%d" % devices}
    string_type = 0
    named = in_memory(
        [
            word
            for name, value in values.items()
            for word in structure(*address_and_size(name), string_type, *address_and_size(value))
        ]
    )
    no_name = address_and_size(b"")
    fields = [*no_name, ctypes.addressof(named), len(values), 0]
    return PLUGIN.call("TopologyDescription_Create", *fields)[-1]


def compile_hlo(text: str, flags: Sequence[str], dump_to: str = "") -> None:
    """Autotuning would need a device."""
    options = compile_options(text, [*flags, "xla_gpu_autotune_level=0"], dump_to)
    serialized_options = options.SerializeAsString()
    code = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    program = in_memory(structure(*address_and_size(code), *address_and_size(b"hlo")))
    devices = topology(options.num_replicas * options.num_partitions)
    no_client = 0
    fields = [devices, ctypes.addressof(program), *address_and_size(serialized_options), no_client]
    PLUGIN.call("Executable_Destroy", PLUGIN.call("Compile", *fields, 0)[-1])
