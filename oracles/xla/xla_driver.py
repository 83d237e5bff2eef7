"""Compiles and runs HLO text on XLA's CPU back end. Needs only jax."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.experimental.layout import Format, Layout
from jaxlib import _hlo, _jax, lapack, xla_client

if TYPE_CHECKING:
    # hlov joins the files into one program.
    from xla_options import compile_options

Arrays = list[Any]


def compile_hlo(
    text: str, flags: Sequence[str], dump_to: str = ""
) -> Callable[[Arrays], tuple[Arrays, Arrays]]:
    """Gives a function from inputs to the outputs, and the inputs afterwards (None if donated).

    For several replicas each array has a row for each, and for several partitions it is whole.
    """
    options = compile_options(text, flags, dump_to)
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_num_cpu_devices", options.num_replicas * options.num_partitions)
    devices = jax.devices("cpu")
    if "lapack_" in text:
        lapack._lapack.initialize()
    proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    # StableHLO has no layouts, so those of the entry go beside it.
    layouts: list[Any] = []
    if len(devices) == 1 and "entry_computation_layout=" in text:
        signature = xla_client.XlaComputation(proto).program_shape()
        options.argument_layouts = signature.parameter_shapes()
        options.executable_build_options.result_layout = signature.result_shape()
        layouts = [
            each.layout().minor_to_major()
            for each in signature.parameter_shapes()
            if each.is_array()
        ]
    program = _jax.mlir.hlo_to_stablehlo(proto)
    executable = devices[0].client.compile_and_load(
        program, _jax.DeviceList(tuple(devices)), options
    )
    everywhere = _jax.GSPMDSharding(devices, _hlo.HloSharding.replicate())

    def shardings(listed: list[Any] | None, count: int) -> list[Any]:
        if options.num_partitions == 1 or not listed:
            return [everywhere] * count
        return [_jax.GSPMDSharding(devices, each) for each in listed]

    def place(array: Any, sharding: Any) -> Any:
        if options.num_replicas > 1:
            shape, parts = array.shape[1:], list(array)
        else:
            places = sharding.devices_indices_map(array.shape)
            shape, parts = array.shape, [array[places[device]] for device in devices]
        # A buffer that numpy still owns would not be donated.
        buffers = [
            jax.device_put(np.array(part), device, may_alias=False)
            for part, device in zip(parts, devices, strict=True)
        ]
        return jax.make_array_from_single_device_arrays(shape, sharding, buffers)

    def collect(buffers: Arrays, sharding: Any) -> Any:
        if options.num_replicas > 1:
            return np.stack(buffers)
        tiling = sharding._to_xla_hlo_sharding(buffers[0].ndim)
        tiles = tiling.tile_assignment_dimensions() if tiling.is_tiled() else [1] * buffers[0].ndim
        shape = tuple(size * count for size, count in zip(buffers[0].shape, tiles, strict=False))
        return np.array(jax.make_array_from_single_device_arrays(shape, sharding, buffers))

    def run(inputs: Arrays) -> tuple[Arrays, Arrays]:
        of_inputs = shardings(executable.get_parameter_shardings(), len(inputs))
        placed = [place(*each) for each in zip(inputs, of_inputs, strict=True)]
        for i, minor_to_major in enumerate(layouts):
            order = tuple(reversed(minor_to_major))
            if order != tuple(sorted(order)):
                placed[i] = jax.device_put(placed[i], Format(Layout(order), placed[i].sharding))
        results = executable.execute_sharded(placed).disassemble_into_single_device_arrays()
        of_results = shardings(executable.get_output_shardings(), len(results))
        outputs = [collect(*each) for each in zip(results, of_results, strict=True)]
        afterwards = [
            None
            if array.is_deleted()
            else collect([shard.data for shard in array.addressable_shards], array.sharding)
            for array in placed
        ]
        return outputs, afterwards

    return run
