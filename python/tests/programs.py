"""Runs a test's program in a Python of its own, since JAX chooses its platform only once."""

import os
import subprocess
import sys
import textwrap

PRELUDE = "import jax, jax.numpy as jnp, numpy as np\n"


def command(source):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(source)]


def environment(**variables):
    others = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    return {**others, **variables}


def run(source, **variables):
    return subprocess.run(
        command(source), env=environment(**variables), capture_output=True, text=True
    )
