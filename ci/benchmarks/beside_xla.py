"""Times hlov beside XLA on a suite of JAX programs, or writes a suite out for a GPU."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from floors import Machine, count_operations
from models import MODELS
from operations import OPERATIONS, best_product
from programs import PROGRAMS, Inputs, Program, Tree

SUITES: dict[str, Sequence[Callable[[Inputs, bool], Program]]] = {
    "models": MODELS,
    "operations": OPERATIONS,
    "programs": PROGRAMS,
}
RUNS = 21
# Loose enough for the TF32 products that XLA uses on a GPU.
TOLERANCE = 2e-2


def write_lowered(lowered: jax.stages.Lowered, path: Path) -> None:
    from jaxlib._hlo import HloPrintOptions

    options = HloPrintOptions()
    options.print_large_constants = True
    path.write_text(lowered.compiler_ir("hlo").as_hlo_module().to_string(options))


def nothing(r: Inputs, _: bool) -> Program:
    """Its time is that of a call."""
    return lambda x: x + 1, [r.normal(1)], ()


class Case:
    def __init__(
        self,
        program: Callable[[Inputs, bool], Program],
        big: bool,
        platform: str | None = None,
        scale: int = 1,
    ) -> None:
        self.name = program.__name__
        function, self.arguments, donated = program(Inputs(self.name, scale), big)
        jitted = jax.jit(function, donate_argnums=donated, keep_unused=True)
        platforms = (platform,) if platform else None
        self.lowered = jitted.trace(*self.arguments).lower(lowering_platforms=platforms)
        self.operations = count_operations(jax.make_jaxpr(function)(*self.arguments).jaxpr)

    def write_inputs(self, path: Path) -> None:
        np.savez(path, *self.arguments)

    def time_calls(self, compiled: Callable[..., Tree]) -> tuple[float, Tree]:
        times = []
        on_device = [jax.device_put(a) for a in self.arguments]
        for _ in range(RUNS):
            placed = jax.block_until_ready([a.copy() for a in on_device])
            start = time.perf_counter()
            results = jax.block_until_ready(compiled(*placed))
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times), results

    def time_xla(self) -> tuple[dict[str, float], list[Tree]]:
        start = time.perf_counter()
        compiled = self.lowered.compile()
        compile_ms = 1000 * (time.perf_counter() - start)
        run_ms, results = self.time_calls(compiled)
        figures = {
            "compile_ms": compile_ms,
            "run_ms": run_ms,
            "temp_bytes": compiled.memory_analysis().temp_size_in_bytes,
        }
        return figures, jax.tree.leaves(results)

    def time_dispatch(self) -> float:
        """Of JAX's call of one kernel, with these arguments."""
        empty = jax.jit(lambda *xs: xs[0].ravel()[0] + 1, keep_unused=True)
        return self.time_calls(empty.lower(*self.arguments).compile())[0]


def call(*words: object) -> Any:
    done = subprocess.run([*map(str, words), "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def time_hlov(case: Case, options: argparse.Namespace) -> tuple[Any, list[Tree]]:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs, module = (Path(folder, n) for n in ("in.npz", "out.npz", "module.hlo"))
        case.write_inputs(inputs)
        flags = ["--backend", options.backend, "--inputs", inputs]
        if options.executables:
            run = [options.command, options.executables / f"{case.name}.hlovx", *flags]
            bench = [*run, "--bench"]
        else:
            write_lowered(case.lowered, module)
            run, bench = ([options.command, verb, module, *flags] for verb in ("run", "bench"))
        call(*run, "--output", outputs)
        with np.load(outputs) as results:
            return call(*bench), [results[f"out{i}"] for i in range(len(results))]


def table_row(case: Case, ours: Any, xla: dict[str, float], floor_ms: float) -> str:
    cells = [f"{x:.3g}" for x in (ours["run_ms"], xla["run_ms"], xla["run_ms"] / ours["run_ms"])]
    cells.append(f"{floor_ms:.3f}")
    for key, unit in (("compile_ms", 1), ("temp_bytes", 1024)):
        cells += [f"{side[key] / unit:.0f}" if key in side else "" for side in (ours, xla)]
    return " | ".join(["", case.name, *cells, ""]).strip()


def compare(options: argparse.Namespace) -> int:
    chosen = [program for program in SUITES[options.suite] if options.only in program.__name__]
    if not chosen:
        return 0
    print(f"XLA is jax {jax.__version__} on {jax.devices()[0].device_kind}. Ratios are XLA/hlov.\n")
    jax.config.update("jax_enable_x64", options.suite == "operations")
    machine = Machine()
    own_dispatch_ms = None
    if options.executables:
        own_dispatch_ms = time_hlov(Case(nothing, big=True), options)[0]["run_ms"]
        print(f"XLA's times have hlov's {own_dispatch_ms:.3g} ms for a call in place of JAX's.\n")
    else:
        product = Case(best_product, big=True)
        rate = product.operations / time_hlov(product, options)[0]["run_ms"]
        machine.operations_per_ms = max(machine.operations_per_ms, rate)
    print(f"Floors are at {machine}.\n")
    print(
        "| Program | Run, ms | XLA | Ratio | Floor | Compile, ms | XLA | Temporaries, KiB | XLA |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {}
    faults = []
    for program in chosen:
        case = Case(program, big=not options.small, scale=options.scale)
        try:
            xla, expected = case.time_xla()
            ours, actual = time_hlov(case, options)
        except (jax.errors.JaxRuntimeError, subprocess.CalledProcessError) as error:
            faults.append(f"{case.name} does not run: {getattr(error, 'output', error)}")
            continue
        if own_dispatch_ms is not None:
            xla["run_ms"] = max(xla["run_ms"] - case.time_dispatch(), 0) + own_dispatch_ms
        pairs = zip(expected, actual, strict=True)
        if not all(np.allclose(a, b, rtol=TOLERANCE, atol=TOLERANCE) for a, b in pairs):
            faults.append(f"hlov and XLA give different results for {case.name}")
        for key in ours.keys() & {"run_ms", "compile_ms"}:
            ratios.setdefault(key, []).append(xla[key] / ours[key])
        floor = machine.floor_ms(case.operations, sum(a.nbytes for a in [*case.arguments, *actual]))
        print(table_row(case, ours, xla, floor), flush=True)
    print()
    for key, values in sorted(ratios.items()):
        mean = statistics.geometric_mean(values)
        print(f"{key}: geometric mean {mean:.2f}, least {min(values):.2f}")
    for fault in faults:
        print(fault)
    return 1 if faults else 0


def export(options: argparse.Namespace) -> int:
    options.folder.mkdir(parents=True, exist_ok=True)
    for program in [*SUITES[options.suite], nothing]:
        # JAX lowers some functions, such as its random numbers, in another way for a GPU.
        case = Case(program, options.big, platform="cuda", scale=options.scale)
        write_lowered(case.lowered, options.folder / f"{case.name}.hlo")
        if not options.big:
            case.write_inputs(options.folder / f"{case.name}.inputs.npz")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(required=True)
    timing = verbs.add_parser("compare", help="print a table of times")
    timing.add_argument("command", help="hlov, or with --executables, hlov-run")
    timing.add_argument("--backend", default="cpu")
    timing.add_argument("--executables", type=Path, help="a folder of NAME.hlovx")
    timing.add_argument("--small", action="store_true", help="at the small size")
    timing.add_argument("--only", default="", help="only the programs whose name holds this")
    timing.set_defaults(verb=compare)
    writing = verbs.add_parser("export", help="write NAME.hlo, and for the small size the inputs")
    writing.add_argument("folder", type=Path)
    writing.add_argument("--big", action="store_true")
    writing.set_defaults(verb=export)
    for verb in (timing, writing):
        verb.add_argument("--suite", choices=SUITES, default="programs")
        verb.add_argument("--scale", type=int, default=1, help="of the models' widths and batches")
    options = parser.parse_args()
    return int(options.verb(options))


if __name__ == "__main__":
    raise SystemExit(main())
