"""An estimated ratio. It is apart from the fit, so that a plain comparison need not load NumPy."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class EstimatedRatio:
    """b's speed ÷ a's, with a 90% interval. It has no verdict. `via` names what joins the two."""

    speedup: float
    low: float
    high: float
    basis: Literal["linked", "specifications"]
    via: list[str]
