"""A timing counts only if the work was right."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from benchsuite_runner.worker.failures import CaseFailure
from benchsuite_runner.worker.seeded import Array

_SAMPLED_OUTPUTS = 64


def sample_of(output: Array) -> Array:
    """Evenly spread values of the first sample's output: what a reference holds."""
    flat = np.asarray(output[0], dtype=np.float64).ravel()
    places = np.linspace(0, flat.size - 1, min(flat.size, _SAMPLED_OUTPUTS)).astype(int)
    return np.asarray(flat[places])


def relative_error(got: ArrayLike, wanted: ArrayLike) -> float:
    """The largest error, as a share of the wanted values' root mean square."""
    got, wanted = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    if got.shape != wanted.shape:
        return float("inf")
    return float(np.abs(got - wanted).max() / np.sqrt(np.mean(wanted**2)))


def check_close(got: ArrayLike, wanted: ArrayLike, tolerance: float) -> None:
    check_finite(got, "the output for the fixed input")
    error = relative_error(got, wanted)
    if error > tolerance:
        raise CaseFailure(
            "invalid",
            f"the output for the fixed input is off by {error:.2g}; {tolerance:g} is allowed",
        )


def check_finite(values: ArrayLike, what: str) -> None:
    if not np.isfinite(np.asarray(values, dtype=np.float32)).all():
        raise CaseFailure("invalid", f"{what} is not finite")


def check_trained(before: Sequence[Array], after: Sequence[Array]) -> None:
    for old, new in zip(before, after, strict=True):
        check_finite(new, "a weight after training")
        if np.array_equal(old, new):
            raise CaseFailure("invalid", "training did not change the weights")


def check_device(found: set[str], wanted: str) -> None:
    if found != {wanted}:
        raise CaseFailure("invalid", f"tensors are on {', '.join(sorted(found))}, not on {wanted}")
