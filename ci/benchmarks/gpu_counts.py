"""Counts the launches and memory traffic of hlov and of XLA for an H100. It needs no GPU."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import jax
from beside_xla import Case, call, write_lowered
from models import MODELS
from programs import PROGRAMS


def registers_and_spills(hlov: Path, ptxas: Path, module: Path) -> tuple[int, int]:
    """The most registers of any kernel, and the bytes that all of them spill."""
    ptx = module.with_suffix(".ptx")
    call(hlov, "compile", module, "--emit", "ptx", "--processor", "sm_90", "-o", ptx)
    command: list[Path | str] = [
        ptxas,
        "--verbose",
        "--gpu-name",
        "sm_90",
        "--output-file",
        "/dev/null",
        ptx,
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    registers = max(map(int, re.findall(r"Used (\d+) registers", log)), default=0)
    return registers, sum(map(int, re.findall(r"(\d+) bytes spill stores", log)))


def counts_of_xla(binaries: Path, module: Path) -> Any:
    dump = module.with_name("dump")
    call(binaries / "hlov", "dump", module, "--target", "xla-gpu", "-o", dump)
    (final,) = dump.glob("*after_optimizations.txt")
    return json.loads(subprocess.check_output([binaries / "hlov_counts", final]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder of hlov and hlov_counts")
    parser.add_argument("ptxas", type=Path)
    parser.add_argument("--only", default="", help="only the programs whose name holds this")
    options = parser.parse_args()
    hlov = options.binaries / "hlov"
    print(f"XLA is jax {jax.__version__}, for an H100.\n")
    print("| Program | Launches | XLA | Traffic, MB | XLA | Steps | Registers | Spills, bytes |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {"launches": [], "traffic_bytes": []}
    for program in [*MODELS, *PROGRAMS]:
        if options.only not in program.__name__:
            continue
        with tempfile.TemporaryDirectory() as folder:
            module = Path(folder, "module.hlo")
            write_lowered(Case(program, big=True, platform="cuda").lowered, module)
            ours = call(hlov, "compile", module, "--target", "gpu-sim")
            xla = counts_of_xla(options.binaries, module)
            assembled = registers_and_spills(hlov, options.ptxas, module)
        for key, values in ratios.items():
            values.append(ours[key] / xla[key])
        cells = [f"{side['launches']:,}" for side in (ours, xla)]
        cells += [f"{side['traffic_bytes'] / 1e6:,.1f}" for side in (ours, xla)]
        cells.append(f"{ours['thread_steps']:,}")
        print("|", " | ".join([program.__name__, *cells, *map(str, assembled)]), "|", flush=True)
    print()
    for key, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"{key}, hlov/XLA: geometric mean {mean:.2f}, most {max(values):.2f}")


if __name__ == "__main__":
    main()
