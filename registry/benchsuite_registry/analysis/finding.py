"""Rules: small pure functions, one to a cause, that read evidence and may give a finding."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A `fault` was measured and can be mended. Anything else is a note.

    `saves` is the share of the time that mending it would take away, where that is known.
    """

    code: str
    evidence: str
    fix: str
    fault: bool = True
    saves: float | None = None

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
