"""All that hlov needs of JAX's private names.

The plugin changes JAX's tables, and so takes only the version that it was tested with. The checker
tries any version. Names are looked up where they are used, so that one which has gone breaks only
what needs it.
"""

import contextlib
import dataclasses
import functools
import importlib
import itertools
import threading
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

from hlov._command import HlovError
from hlov._plugin import LIBRARY, Plugin
from hlov._tridiagonal import solve_perturbed

SUPPORTED_VERSION = "0.10.2"
PLATFORM = "hlov"


def private(name: str) -> Any:
    return importlib.import_module(f"jax._src.{name}")


@contextlib.contextmanager
def explaining_the_version() -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, KeyError) as error:
        if jax.__version__ == SUPPORTED_VERSION:
            raise
        raise HlovError(f"this needs jax {SUPPORTED_VERSION}, not {jax.__version__}") from error


def hlo_of(stablehlo: bytes) -> Any:
    convert = private("lib")._jax.mlir.mlir_module_to_xla_computation
    return convert(stablehlo, use_tuple_args=False, return_tuple=False)


def save_arrays(path: Path, values: Sequence[Any]) -> None:
    def as_numpy(value: Any) -> Any:
        if isinstance(value, jax.Ref):
            value = value[...]
        dtype = jax.typeof(value).dtype
        if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key):
            return np.asarray(jax.random.key_data(value))
        return np.asarray(value, dtype)

    np.savez(path, *map(as_numpy, values))


# ---- The checker.


def jitted(function: Callable[..., Any]) -> Any:
    return function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)


def static_arguments(function: Any, count: int) -> tuple[set[int], set[str]]:
    """The positions, among that many arguments, and the names that are static for a jit."""
    with explaining_the_version():
        info = function._jit_info
        numbers = {number % count for number in info.static_argnums if -count <= number < count}
        return numbers, set(info.static_argnames)


def with_same_parameters(functions: Sequence[Callable[..., Any]], count: int) -> list[Any]:
    """Jits whose modules have a parameter for each argument that is static for none of them."""
    numbers: set[int] = set()
    names: set[str] = set()
    for function in functions:
        own_numbers, own_names = static_arguments(jitted(function), count)
        numbers |= own_numbers
        names |= own_names
    return [
        jax.jit(
            function,
            static_argnums=sorted(numbers),
            static_argnames=sorted(names),
            keep_unused=True,
        )
        for function in functions
    ]


class Call:
    """One call of a jitted function, lowered for one of XLA's platforms."""

    def __init__(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], platform: str
    ) -> None:
        self._device = jax.devices("cpu")[0]
        args, kwargs = jax.tree.map(self._on_cpu, (args, kwargs))
        with jax.default_device(self._device):
            traced = function.trace(*args, **kwargs)
            self._lowered = traced.lower(
                lowering_platforms=("cuda" if platform == "gpu" else "cpu",)
            )
        self.results = jax.tree.map(lambda each: f"{each.dtype}{list(each.shape)}", traced.out_info)
        with explaining_the_version():
            details = self._lowered._lowering.compile_args
            self._kept = sorted(details["kept_var_idx"])
            self.has_callbacks = bool(details["host_callbacks"])
            # Those that the function closes over are further parameters.
            self.outer_refs = list(details["mut"].in_mut) if details["mut"] else []
        numbers, names = static_arguments(function, len(args))
        dynamic_args = [value for number, value in enumerate(args) if number not in numbers]
        dynamic_kwargs = {name: value for name, value in kwargs.items() if name not in names}
        self._leaves = jax.tree.leaves((dynamic_args, dynamic_kwargs))

    def _on_cpu(self, value: Any) -> Any:
        if isinstance(value, jax.Array) and any(each.platform != "cpu" for each in value.devices()):
            return jax.device_put(value, self._device)
        return value

    def hlo_text(self) -> str:
        with explaining_the_version():
            options = importlib.import_module("jaxlib._hlo").HloPrintOptions()
            options.print_large_constants = True
            return str(self._lowered.compiler_ir("hlo").as_hlo_module().to_string(options))

    def compile_with_dump(self, folder: Path) -> None:
        options = {
            "xla_dump_to": str(folder),
            "xla_dump_hlo_pass_re": ".*",
            "xla_dump_large_constants": True,
        }
        # What comes from the cache is not dumped.
        with (
            explaining_the_version(),
            mock.patch.object(private("compilation_cache"), "is_cache_used", return_value=False),
        ):
            self._lowered.compile(options)

    def save_inputs(self, path: Path) -> bool:
        """False if some argument is only a shape."""
        values = [self._leaves[number] for number in self._kept] + self.outer_refs
        if any(isinstance(value, jax.ShapeDtypeStruct) for value in values):
            return False
        save_arrays(path, values)
        return True


def keep_first_inputs(dump: Path) -> None:
    """Saves the arguments of each compilation's first call, under the name that XLA dumps it by."""
    compiler, runner = private("compiler"), private("interpreters.pxla").ExecuteReplicated
    compile_and_load, call = compiler.backend_compile_and_load, runner.__call__
    ending = ".before_optimizations.txt"
    # Until its first call. The executable is held so that no other gets its id.
    waiting: dict[int, tuple[Any, str]] = {}
    known: set[str] = set()
    lock = threading.RLock()

    def compile_and_note(*args: Any, **kwargs: Any) -> Any:
        with lock:
            executable = compile_and_load(*args, **kwargs)
            new = {file.name.removesuffix(ending) for file in dump.glob(f"*{ending}")} - known
            known.update(new)
        if len(new) == 1:
            waiting[id(executable)] = (executable, new.pop())
        return executable

    def save_and_call(self: Any, *args: Any) -> Any:
        _, name = waiting.pop(id(self.xla_executable), (None, None))
        if name is not None and self.mut is None:
            save_arrays(
                dump / f"{name}.inputs.npz", [args[number] for number in sorted(self.kept_var_idx)]
            )
        return call(self, *args)

    compiler.backend_compile_and_load = compile_and_note
    runner.__call__ = save_and_call


# ---- The plugin.


def register_platform() -> None:
    """JAX only logs an error from here, so any is kept for when it starts the platform."""
    bridge = private("xla_bridge")
    try:
        if jax.__version__ != SUPPORTED_VERSION:
            raise HlovError(f"hlov runs jax {SUPPORTED_VERSION}, not {jax.__version__}")
        plugin = loaded_plugin()
    except (HlovError, OSError, ValueError) as error:
        bridge.register_backend_factory(PLATFORM, mock.Mock(side_effect=error))
        return
    bridge._nonexperimental_plugins.add(PLATFORM)
    bridge.register_plugin(PLATFORM, library_path=str(LIBRARY))
    # JAX puts the arguments of a callback there.
    if "cpu" not in jax.config.jax_platforms.split(","):
        jax.config.update("jax_platforms", jax.config.jax_platforms + ",cpu")
    private("interpreters.mlir")._platforms_with_donation.append(PLATFORM)
    take_rules_of_cpu(plugin.is_gpu)
    take_branches_of_cpu()
    route_callbacks(plugin)
    allow_cache()


@functools.cache
def loaded_plugin() -> Plugin:
    return Plugin(lambda stablehlo: str(hlo_of(stablehlo).as_hlo_text(print_large_constants=True)))


def take_rules_of_cpu(is_gpu: bool) -> None:
    """Other primitives have rules for any platform, or the CPU's only work around XLA."""
    mlir, linalg, debugging = (
        private("interpreters.mlir"),
        private("lax.linalg"),
        private("debugging"),
    )
    of_cpu = mlir._platform_specific_lowerings["cpu"]
    own = mlir._platform_specific_lowerings[PLATFORM]
    others = [debugging.debug_callback_p, debugging.debug_print_p, private("checkify").check_p]
    for primitive in itertools.chain(others, vars(linalg).values()):
        if isinstance(primitive, private("core").Primitive) and primitive in of_cpu:
            own[primitive] = of_cpu[primitive]
    if is_gpu:
        # As ops of HLO these stay on the device, where a call of LAPACK goes through the host.
        del own[linalg.cholesky_p], own[linalg.triangular_solve_p]

    def tridiagonal_solve(context: Any, *operands: Any, perturb_singular: bool) -> Any:
        # The CPU's rule calls a kernel of jaxlib's own for that.
        if perturb_singular:
            return mlir.lower_fun(solve_perturbed, multiple_results=False)(context, *operands)
        return of_cpu[linalg.tridiagonal_solve_p].rule(context, *operands, perturb_singular=False)

    mlir.register_lowering(linalg.tridiagonal_solve_p, tridiagonal_solve, platform=PLATFORM)


def take_branches_of_cpu() -> None:
    """`platform_dependent` takes its `cpu` branch, unless it has one for hlov."""
    mlir, conditionals = private("interpreters.mlir"), private("lax.control_flow.conditionals")

    def extend(primitive: Any, parameter: str) -> None:
        rule = mlir._lowerings[primitive].rule

        def extended(context: Any, *operands: Any, **params: Any) -> Any:
            branches = params.get(parameter)
            if branches and not any(PLATFORM in (names or ()) for names in branches):
                params[parameter] = tuple(
                    (*names, PLATFORM) if "cpu" in (names or ()) else names for names in branches
                )
            return rule(context, *operands, **params)

        mlir.register_lowering(primitive, extended)

    extend(conditionals.platform_index_p, "platforms")
    extend(conditionals.cond_p, "branches_platforms")


def route_callbacks(plugin: Plugin) -> None:
    """jaxlib hands callbacks only to its own platforms, so each becomes a custom call of hlov's."""
    module, ir = private("callback"), private("lib.mlir").ir
    emit = module.emit_python_callback

    def emit_for_any(context: Any, callback: Any, token: Any, *args: Any, **kwargs: Any) -> Any:
        if tuple(context.module_context.platforms) != (PLATFORM,):
            return emit(context, callback, token, *args, **kwargs)
        as_cpu = dataclasses.replace(
            context,
            module_context=context.module_context.replace(
                platforms=("cpu",), backend=private("xla_bridge").get_backend("cpu")
            ),
        )
        results, new_token, function = emit(as_cpu, callback, token, *args, **kwargs)
        target = plugin.target_of(function, has_token=bool(token))
        custom_call = ir.InsertionPoint.current.block.operations[-1]
        custom_call.attributes["call_target_name"] = ir.StringAttr.get(target)
        return results, new_token, function

    module.emit_python_callback = emit_for_any


def allow_cache() -> None:
    cache = private("compilation_cache")
    is_cache_used = cache.is_cache_used
    as_cpu = types.SimpleNamespace(platform="cpu")
    cache.is_cache_used = lambda backend: is_cache_used(
        as_cpu if backend.platform == PLATFORM else backend
    )
