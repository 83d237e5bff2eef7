"""What `check` and `prove` give."""

import collections
import html
import os
import tempfile
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hlov import _command

# A summary shows no more of them.
MAX_STEPS_SHOWN = 3


@dataclass(frozen=True)
class Step:
    name: str
    property: str
    verdict: str
    reason: str


@dataclass(frozen=True)
class Drift:
    """A pass moved one element in a way that rounding allows."""

    name: str
    instruction: str
    source: str
    index: tuple[int, ...]
    before: str
    after: str


@dataclass(frozen=True)
class Proof:
    verdict: str
    reason: str

    def __bool__(self) -> bool:
        return self.verdict in ("proved", "proved-real")

    def __str__(self) -> str:
        return f"{self.verdict}: {self.reason}" if self.reason else self.verdict


@dataclass(frozen=True)
class Finding:
    """A reduced fault."""

    culprit: str
    instructions: int
    # The contents, by suffix.
    files: dict[str, bytes] = field(repr=False)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes a script that needs only jax, and beside it any arrays that it loads."""
        script = Path(path)
        script.write_bytes(self.files[".py"])
        if ".arrays.npz" in self.files:
            beside = script.with_name(script.name.removesuffix(".py") + ".arrays.npz")
            beside.write_bytes(self.files[".arrays.npz"])

    @property
    def hlo(self) -> str:
        return self.files[".hlo"].decode()

    @property
    def report(self) -> str:
        """Text to file with XLA's maintainers."""
        return self.files[".md"].decode()


class Report:
    """`culprit` names the first refuted step. `unchecked` says what no step covers, and why."""

    def __init__(
        self,
        answer: dict[str, Any],
        page: str,
        subject: list[str | Path],
        folder: _command.Scratch,
    ) -> None:
        self.verdict: str = answer["verdict"]
        self.culprit: str | None = answer["culprit"]
        self.steps = [
            Step(step["pass"], step["property"], step["verdict"], step["reason"])
            for step in answer["steps"]
        ]
        self.drift = [
            Drift(
                each["pass"],
                each["instruction"],
                each["source"],
                tuple(each["index"]),
                each["before"],
                each["after"],
            )
            for each in answer["drift"]
        ]
        self.unchecked: dict[str, str] = {gap["what"]: gap["reason"] for gap in answer["unchecked"]}
        self._page = page
        self._subject = subject
        # The dump lasts as long as the report.
        self._folder = folder

    def reduce(self) -> Finding:
        """Shrinks the program while XLA shows the same fault."""
        if self.culprit is None:
            raise _command.HlovError("there is nothing to reduce: no step is refuted")
        with tempfile.TemporaryDirectory(prefix="hlov-") as folder:
            answer = _command.run("reduce", *self._subject, "-o", Path(folder, "finding.hlo"))
            files = {
                file.name.removeprefix("finding"): file.read_bytes()
                for file in Path(folder).iterdir()
            }
        return Finding(answer["culprit"], answer["instructions"], files)

    def __repr__(self) -> str:
        counts = collections.Counter(step.verdict for step in self.steps)
        totals = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
        lines = [f"{self.verdict}: {totals}"]
        refuted = [step for step in self.steps if step.verdict == "refuted"]
        unknown = [step for step in self.steps if step.verdict == "unknown"]
        for step in refuted[:1] or unknown[:MAX_STEPS_SHOWN]:
            lines += [
                f"{step.verdict}: {step.name} ({step.property})",
                textwrap.indent(step.reason, "  "),
            ]
        for drift in self.drift:
            place = drift.source or drift.instruction
            lines.append(f"drift: {drift.name} turns {drift.before} into {drift.after} at {place}")
        lines += [f"unchecked: {what}: {reason}" for what, reason in self.unchecked.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # The frame keeps the page's style from the notebook.
        page = html.escape(self._page)
        return (
            f"<pre>{html.escape(repr(self))}</pre>"
            f'<iframe sandbox width="100%" height="600" srcdoc="{page}"></iframe>'
        )
