"""What a rule returns. A rule is a pure function that checks for one cause of slowness."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Finding:
    """A `fault` was measured and can be fixed. Anything else is a note.

    `saves` is the share of the time that fixing it would save, where that is known.
    """

    code: str
    evidence: str
    fix: str
    fault: bool = True
    saves: float | None = None

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
