"""How well the scale places a GPU whose every figure is hidden.

usage: python -m benchmarks.scale_holdout [--each]

For each model of GPU in the public tables, the scale is fitted again without any machine that has
it. Its estimate, from specifications, is set against the place that its own figures then give it
with no help from specifications. Targets: an error of 20% at the median and 60% at the 90th
percentile, and 85% to 95% inside the 90% interval.
"""

import math
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis.scale.figures import DeviceResults
from benchsuite_registry.analysis.scale.scale import Scale, Z
from benchsuite_registry.analysis.scale.speeds import own_speed
from benchsuite_registry.lookup import reference_results
from benchsuite_registry.store.store import Store


def held_out(
    reference: Sequence[DeviceResults], every: int = 1
) -> Iterator[tuple[str, float, bool]]:
    """Each card's name, the logarithm of its estimate ÷ its truth, and if the interval held."""
    cards = {each.spec.name: each.spec for each in reference if each.spec and each.is_public_table}
    for name in sorted(cards)[::every]:
        scale = Scale([each for each in reference if each.spec != cards[name]])
        hidden = [each for each in reference if each.spec == cards[name] and each.is_public_table]
        speeds = [(own_speed(scale.fit, each, with_card=False), each.setup_sd) for each in hidden]
        weights = [1 / (speed.own_variance + sd**2) for speed, sd in speeds]
        truth = sum(w * speed.mean for w, (speed, _) in zip(weights, speeds, strict=True)) / sum(
            weights
        )
        estimate = scale.place_of_card(cards[name])
        assert estimate.basis == "specifications"
        error = estimate.log_speed.mean - truth
        yield name, error, abs(error) <= Z * estimate.log_sd


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = list(held_out(reference_results(Store(folder).reader())))
    for name, error, inside in (
        sorted(found, key=lambda each: each[1]) if "--each" in sys.argv else ()
    ):
        print(
            f"{math.exp(error):5.2f}× its truth  {name}{'' if inside else ', outside the interval'}"
        )
    errors = [math.expm1(abs(error)) for _, error, _ in found]
    print(
        f"{len(found)} GPUs: error {statistics.median(errors):.0%} at the median, "
        f"{statistics.quantiles(errors, n=10)[-1]:.0%} at the 90th percentile; "
        f"{statistics.fmean(inside for _, _, inside in found):.0%} inside the 90% interval"
    )


if __name__ == "__main__":
    main()
