"""Loads the plugin, and serves its calls into Python. plugin/python_side.cc is the other end."""

import ctypes
import itertools
import math
import os
import signal
import threading
import traceback
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

LIBRARY = Path(__file__).with_name("libhlov_plugin.so")

Callback = Callable[..., Sequence[Any]]


class ArrayView(ctypes.Structure):
    _fields_ = [
        ("numpy_type", ctypes.c_char_p),
        ("dimensions", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
    ]

    def array(self) -> Any:
        dtype = np.dtype(self.numpy_type.decode())
        shape = self.dimensions[: self.rank]
        size = math.prod(shape) * dtype.itemsize
        if size == 0:
            return np.empty(shape, dtype)
        return np.frombuffer((ctypes.c_byte * size).from_address(self.data), dtype).reshape(shape)


Convert = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
Call = ctypes.CFUNCTYPE(
    ctypes.c_bool,
    ctypes.c_int64,
    ctypes.POINTER(ArrayView),
    ctypes.c_size_t,
    ctypes.c_size_t,
    ctypes.c_void_p,
)


class Hooks(ctypes.Structure):
    _fields_ = [("convert", Convert), ("call", Call)]


class Plugin:
    """It must last as long as the process, since the library keeps its hooks."""

    def __init__(self, hlo_text_of: Callable[[bytes], str]) -> None:
        self._hlo_text_of = hlo_text_of
        # JAX keeps each function alive with its executable.
        self._callbacks: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()
        self._token_counts: weakref.WeakKeyDictionary[Callback, int] = weakref.WeakKeyDictionary()
        self._numbers = itertools.count()
        self._hooks = Hooks(Convert(self._convert), Call(self._call))
        self._library = ctypes.CDLL(str(LIBRARY))
        self._library.hlov_reply.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t]
        self._library.hlov_configure.restype = ctypes.c_bool

        backend = os.environ.get("HLOV_BACKEND", "cpu")
        self.is_gpu = backend != "cpu"
        checks = os.environ.get("HLOV_CHECK", "") not in ("", "0")
        if not self._library.hlov_configure(
            os.fsencode(backend), checks, ctypes.byref(self._hooks)
        ):
            raise ValueError(f"HLOV_BACKEND must be cpu, gpu or gpu-sim, not {backend!r}")
        # A program with a handler of its own wants its computation to go on.
        is_main_thread = threading.current_thread() is threading.main_thread()
        if is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._library.hlov_stop_on_interrupt()

    def target_of(self, callback: Callback, has_token: bool) -> str:
        """The name of a custom call that runs this function. A token is its first value."""
        number = next(self._numbers)
        self._callbacks[number] = callback
        self._token_counts[callback] = int(has_token)
        return f"hlov.callback.{number}"

    def _answer(self, reply: int, work: Callable[[], str]) -> bool:
        try:
            text, has_succeeded = work(), True
        # No exception can pass through the library.
        except BaseException:  # noqa: BLE001
            text, has_succeeded = traceback.format_exc(), False
        encoded = text.encode(errors="backslashreplace")
        self._library.hlov_reply(reply, encoded, len(encoded))
        return has_succeeded

    def _convert(self, stablehlo: int, size: int, reply: int) -> bool:
        return self._answer(reply, lambda: self._hlo_text_of(ctypes.string_at(stablehlo, size)))

    def _call(self, number: int, views: Any, operands: int, results: int, reply: int) -> bool:
        def work() -> str:
            callback = self._callbacks[number]
            tokens = self._token_counts[callback]
            arrays = [view.array() for view in views[: operands + results]]
            # The function may keep its arguments, whose memory the run goes on to use.
            values = callback(*[None] * tokens, *(array.copy() for array in arrays[:operands]))
            for result, value in zip(arrays[operands:], values[tokens:], strict=True):
                result[...] = value
            return ""

        return self._answer(reply, work)
