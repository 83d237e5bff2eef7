"""`check` and `prove`. Each writes what the command needs into a folder, and runs it."""

import functools
import inspect
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from hlov import _command
from hlov._reports import Proof, Report, Step


def _refuse_shared_keyword(name: str, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
    """Otherwise the function would silently run with its default for that parameter."""
    inner = inspect.unwrap(function)
    if isinstance(inner, functools.partial) and name in inner.keywords:
        return
    signature = inspect.signature(function)
    if name in signature.parameters and name not in signature.bind_partial(*args).arguments:
        raise TypeError(
            f"hlov and the function both take {name!r}; give the function its own with "
            "functools.partial"
        )


def check(
    function: Callable[..., Any],
    /,
    *args: Any,
    platform: Literal["cpu", "gpu"] | None = None,
    **kwargs: Any,
) -> Report:
    """Checks each step of XLA's compilation of this call, and on the CPU also its result.

    Arguments are as for `jax.jit`, and may be `ShapeDtypeStruct`s. A function that is already
    jitted keeps its options. `platform="gpu"` needs a jaxlib for CUDA, and no GPU.
    """
    # JAX takes long to import, and the command does without it.
    from hlov import _jax

    if platform is not None:
        _refuse_shared_keyword("platform", function, args)
    platform = platform or "cpu"
    if platform not in ("cpu", "gpu"):
        raise ValueError(f"platform must be 'cpu' or 'gpu', not {platform!r}")
    folder = _command.Scratch()
    dump, module, page = (Path(folder.path, name) for name in ("dump", "m.hlo", "report.html"))
    call = _jax.Call(_jax.jitted(function), args, kwargs, platform)
    if platform == "cpu":
        call.compile_with_dump(dump)
    else:
        module.write_text(call.hlo_text(), encoding="utf-8")
        _command.run("dump", module, "--target", "xla-gpu", "-o", dump)
    subject: list[str | Path] = [dump]
    inputs = Path(folder.path, "inputs.npz")
    has_inputs = call.save_inputs(inputs)
    if has_inputs:
        subject += ["--inputs", inputs]

    answer = _command.run("check", *subject, "--report", page)
    report = Report(answer, page.read_text(encoding="utf-8"), subject, folder)
    if platform == "cpu" and has_inputs and report.culprit is None:
        _compare_results(report, subject)
    return report


def _compare_results(report: Report, subject: list[str | Path]) -> None:
    try:
        replay = _command.run("repro", *subject)["findings"][0]
    except _command.HlovError as error:
        replay = {"reproduced": False, "undecided": str(error)}
    if "undecided" in replay:
        report.unchecked["code-generation"] = (
            f"the results were not compared: {replay['undecided']}"
        )
        return
    del report.unchecked["code-generation"]
    if replay["reproduced"]:
        report.verdict, report.culprit = "refuted", replay["culprit"]
        report.steps.append(
            Step(replay["culprit"], replay["property"], "refuted", replay["reason"])
        )
    else:
        reason = "on these arguments, XLA's results are hlov's within rounding"
        report.steps.append(Step("code-generation", "result", "tested", reason))


def prove(
    first: Callable[..., Any],
    second: Callable[..., Any],
    /,
    *args: Any,
    real: bool | None = None,
    **kwargs: Any,
) -> Proof:
    """Are two functions the same, for all arguments of these shapes and types?

    With `real`, floats may round differently. The result is true only for a proof.
    """
    from hlov import _jax

    if real is not None:
        for function in (first, second):
            _refuse_shared_keyword("real", function, args)
    functions = _jax.with_same_parameters([first, second], len(args))
    calls = [_jax.Call(function, args, kwargs, "cpu") for function in functions]
    if calls[0].results != calls[1].results:
        raise ValueError(
            f"the results differ in structure or type: {calls[0].results} and {calls[1].results}"
        )
    # HLO has only a number for each of these.
    if any(call.has_callbacks for call in calls):
        return Proof("unknown", "hlov cannot tell one Python callback from another")
    if list(map(id, calls[0].outer_refs)) != list(map(id, calls[1].outer_refs)):
        return Proof("unknown", "the functions do not close over the same refs in the same order")
    with tempfile.TemporaryDirectory(prefix="hlov-") as folder:
        words: list[str | Path] = ["--real"] if real else []
        for call, name in zip(calls, ("first.hlo", "second.hlo"), strict=True):
            Path(folder, name).write_text(call.hlo_text(), encoding="utf-8")
            words.append(Path(folder, name))
        if calls[0].save_inputs(Path(folder, "inputs.npz")):
            words += ["--inputs", Path(folder, "inputs.npz")]
        answer = _command.run("prove", *words)
    return Proof(answer["verdict"], answer["reason"])
