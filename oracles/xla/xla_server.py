"""Answers hlov's requests, one line of JSON each. Arrays travel as .npy files in hexadecimal."""

import io
import json
import os
import sys
from typing import TYPE_CHECKING, Any

import jaxlib
import numpy as np

if TYPE_CHECKING:
    # hlov joins the files into one program. The driver for a GPU is never asked to run anything.
    from xla_driver import compile_hlo


def encode(array: Any) -> str | None:
    if array is None:
        return None
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue().hex()


def decode(hexadecimal: str, dtype: str) -> Any:
    return np.load(io.BytesIO(bytes.fromhex(hexadecimal))).view(dtype)


def serve() -> None:
    # Whatever XLA prints must stay out of the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    print(json.dumps({"version": f"jaxlib {jaxlib.__version__}"}), file=answers, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        answer: dict[str, Any] = {}
        try:
            if "module" in request:
                run = compile_hlo(request["module"], request["flags"], request["dump_to"])
            else:
                inputs = [decode(*each) for each in request["inputs"]]
                for key, arrays in zip(("outputs", "inputs"), run(inputs), strict=True):
                    answer[key] = [encode(array) for array in arrays]
        except Exception as error:  # noqa: BLE001  # XLA raises many kinds.
            answer["error"] = str(error)
        print(json.dumps(answer), file=answers, flush=True)


serve()
