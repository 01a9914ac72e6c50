"""What `doctor`, `explain` and `predict` return, to Python callers and to the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchsuite.render.terminal import plain
from benchsuite_registry.analysis.finding import Finding
from benchsuite_registry.analysis.predict.prediction import Prediction


@dataclass(frozen=True, repr=False)
class Result:
    """Prints as the command's text, in a notebook too."""

    _json: dict[str, Any]
    _lines: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return self._json

    def __repr__(self) -> str:
        return "\n".join(map(plain, self._lines))


@dataclass(frozen=True, repr=False)
class DoctorResult(Result):
    verdict: str
    findings: Sequence[Finding]
    notes: Sequence[Finding]


@dataclass(frozen=True, repr=False)
class ExplainResult(Result):
    """`verdict` is None for stored sides."""

    verdict: str | None
    bound: str | None
    findings: Sequence[Finding]


@dataclass(frozen=True, repr=False)
class PredictResult(Result):
    predictions: Sequence[Prediction]
