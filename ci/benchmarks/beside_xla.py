"""Times hlov beside XLA on a suite of JAX programs, or writes programs.py out for a GPU."""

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


class Case:
    def __init__(
        self, program: Callable[[Inputs, bool], Program], big: bool, platform: str | None = None
    ) -> None:
        self.name = program.__name__
        function, self.arguments, donated = program(Inputs(self.name), big)
        jitted = jax.jit(function, donate_argnums=donated, keep_unused=True)
        platforms = (platform,) if platform else None
        self.lowered = jitted.trace(*self.arguments).lower(lowering_platforms=platforms)
        self.operations = count_operations(jax.make_jaxpr(function)(*self.arguments).jaxpr)

    def write_module(self, path: Path) -> None:
        from jaxlib._hlo import HloPrintOptions

        options = HloPrintOptions()
        options.print_large_constants = True
        path.write_text(self.lowered.compiler_ir("hlo").as_hlo_module().to_string(options))

    def write_inputs(self, path: Path) -> None:
        np.savez(path, *self.arguments)

    def time_xla(self) -> tuple[dict[str, float], list[Tree]]:
        start = time.perf_counter()
        compiled = self.lowered.compile()
        compile_ms = 1000 * (time.perf_counter() - start)
        times = []
        for _ in range(RUNS):
            placed = jax.block_until_ready([jax.device_put(a.copy()) for a in self.arguments])
            start = time.perf_counter()
            results = jax.block_until_ready(compiled(*placed))
            times.append(1000 * (time.perf_counter() - start))
        figures = {
            "compile_ms": compile_ms,
            "run_ms": statistics.median(times),
            "temp_bytes": compiled.memory_analysis().temp_size_in_bytes,
        }
        return figures, jax.tree.leaves(results)


def call(*words: object) -> Any:
    done = subprocess.run([*map(str, words), "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def time_hlov(case: Case, options: argparse.Namespace, folder: Path) -> tuple[Any, list[Tree]]:
    inputs, outputs, module = folder / "inputs.npz", folder / "outputs.npz", folder / "module.hlo"
    case.write_inputs(inputs)
    flags = ["--backend", options.backend, "--inputs", inputs]
    if options.executables:
        run = [options.command, options.executables / f"{case.name}.hlovx", *flags]
        bench = [*run, "--bench"]
    else:
        case.write_module(module)
        run, bench = ([options.command, verb, module, *flags] for verb in ("run", "bench"))
    call(*run, "--output", outputs)
    with np.load(outputs) as results:
        return call(*bench), [results[f"out{i}"] for i in range(len(results))]


def compare(options: argparse.Namespace) -> int:
    chosen = [program for program in SUITES[options.suite] if options.only in program.__name__]
    if not chosen:
        return 0
    print(f"XLA is jax {jax.__version__} on {jax.devices()[0].device_kind}. Ratios are XLA/hlov.\n")
    jax.config.update("jax_enable_x64", options.suite == "operations")
    machine = Machine()
    if not options.executables:
        product = Case(best_product, big=True)
        with tempfile.TemporaryDirectory() as folder:
            rate = product.operations / time_hlov(product, options, Path(folder))[0]["run_ms"]
        machine.operations_per_ms = max(machine.operations_per_ms, rate)
    print(f"Floors are at {machine}.\n")
    print(
        "| Program | Run, ms | XLA | Ratio | Floor | Compile, ms | XLA | Temporaries, KiB | XLA |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {}
    wrong = []
    for program in chosen:
        case = Case(program, big=not options.small)
        xla, expected = case.time_xla()
        with tempfile.TemporaryDirectory() as folder:
            ours, actual = time_hlov(case, options, Path(folder))
        pairs = zip(expected, actual, strict=True)
        if not all(np.allclose(a, b, rtol=TOLERANCE, atol=TOLERANCE) for a, b in pairs):
            wrong.append(case.name)
        for key in ours.keys() & {"run_ms", "compile_ms"}:
            ratios.setdefault(key, []).append(xla[key] / ours[key])
        floor = machine.floor_ms(case.operations, sum(a.nbytes for a in [*case.arguments, *actual]))
        cells = [f"{x:.3g}" for x in (ours["run_ms"], xla["run_ms"], ratios["run_ms"][-1])]
        cells.append(f"{floor:.3f}")
        for key, unit in (("compile_ms", 1), ("temp_bytes", 1024)):
            cells += [f"{side[key] / unit:.0f}" if key in side else "" for side in (ours, xla)]
        print("|", " | ".join([case.name, *cells]), "|", flush=True)
    print()
    for key, values in sorted(ratios.items()):
        mean = statistics.geometric_mean(values)
        print(f"{key}: geometric mean {mean:.2f}, least {min(values):.2f}")
    if wrong:
        print("hlov and XLA give different results for", ", ".join(wrong))
    return 1 if wrong else 0


def export(options: argparse.Namespace) -> int:
    options.folder.mkdir(parents=True, exist_ok=True)
    for program in PROGRAMS:
        # JAX lowers some functions, such as its random numbers, in another way for a GPU.
        case = Case(program, options.big, platform="cuda")
        case.write_module(options.folder / f"{case.name}.hlo")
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
    timing.add_argument("--suite", choices=SUITES, default="programs")
    timing.add_argument("--small", action="store_true", help="at the small size")
    timing.add_argument("--only", default="", help="only the programs whose name holds this")
    timing.set_defaults(verb=compare)
    writing = verbs.add_parser("export", help="write NAME.hlo, and for the small size the inputs")
    writing.add_argument("folder", type=Path)
    writing.add_argument("--big", action="store_true")
    writing.set_defaults(verb=export)
    options = parser.parse_args()
    return int(options.verb(options))


if __name__ == "__main__":
    raise SystemExit(main())
