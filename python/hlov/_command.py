"""Runs the `hlov` program. In a process of its own, a check stops on Ctrl-C and holds no GIL."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).with_name("hlov")


class HlovError(Exception):
    """hlov could not do what was asked. A refuted step is no error, but a verdict."""


class Scratch:
    """A temporary folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="hlov-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def environment() -> dict[str, str]:
    """Where hlov runs XLA, that is this Python's unless the user has named another."""
    return {"HLOV_XLA_PYTHON": sys.executable, "HLOV_XLA_GPU_PYTHON": sys.executable, **os.environ}


def run(*words: str | Path) -> dict[str, Any]:
    done = subprocess.run([PROGRAM, *words, "--json"], capture_output=True, env=environment())
    if not done.stdout:
        raise HlovError(
            done.stderr.decode(errors="replace") or f"hlov ended with {done.returncode}"
        )
    answer: dict[str, Any] = json.loads(done.stdout)
    if "error" in answer:
        raise HlovError(answer["error"])
    return answer
