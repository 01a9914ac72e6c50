import importlib
import json
from pathlib import Path
from typing import get_args

import pytest

from benchsuite_runner.protocol import Framework
from benchsuite_runner.suite import SUITE_VERSION, digests
from benchsuite_runner.suite.graph import forward_flop, weight_count
from benchsuite_runner.suite.recipes import RECIPES, variants_of
from benchsuite_runner.suite.workloads import WORKLOADS

PINNED = Path(__file__).parents[1] / "fixtures" / f"suite-{SUITE_VERSION}-digests.json"


PLACES = [(f, d) for f in get_args(Framework) for d in ("cpu", "cuda", "mps", "xpu")]


def every_digest():
    """Computed afresh, since a test may have changed the suite."""
    fresh = importlib.reload(digests)
    return {
        (name, variant, *place): fresh.workload_digest(name, variant, *place)
        for name, workload in WORKLOADS.items()
        for variant in variants_of(workload)
        for place in PLACES
    }


def test_the_suite_version_names_these_digests():
    """If this fails, stored results are no longer comparable: see docs/architecture.md."""
    pinned = json.loads(PINNED.read_text())
    assert every_digest() == {key: pinned[key[0]][key[1]] for key in every_digest()}
    assert len(set(every_digest().values())) == 48


@pytest.mark.parametrize(
    ("table", "key", "value", "changed"),
    [
        (WORKLOADS["dqn-cartpole"].options, "discount", 0.5, lambda key: key[0] == "dqn-cartpole"),
        (RECIPES["tuned"], "torch/cuda", {}, lambda key: key[1:] == ("tuned", "torch", "cuda")),
        (RECIPES["tuned"], "torch/npu", {}, lambda key: False),
    ],
    ids=["a workload", "one recipe", "a new kind of device"],
)
def test_a_change_affects_only_the_digests_of_cases_that_use_it(
    monkeypatch, table, key, value, changed
):
    before = every_digest()
    with monkeypatch.context() as patch:
        patch.setitem(table, key, value)
        after = every_digest()
    assert every_digest() == before
    assert [case for case in before if before[case] != after[case]] == list(filter(changed, before))


def test_an_operator_with_weights_must_say_how_its_arithmetic_counts():
    layer = {"op": "depthwise", "shape": [4], "weights": [{"shape": [4, 4]}]}
    with pytest.raises(NotImplementedError, match="depthwise"):
        forward_flop([layer])


def test_the_networks_and_epochs_are_those_of_the_field_reports():
    weights = {name: weight_count(w.network()) for name, w in WORKLOADS.items() if w.network}
    assert weights["mlp-mnist-train"] == 784 * 128 + 128 + 128 * 10 + 10
    assert weights["resnet18-train"] == 11_181_642
    assert weights["resnet50-cifar-train"] == 23_739_492
    steps = {n: w.steps_per_epoch(w.batch_sizes[0]) for n, w in WORKLOADS.items() if w.network}
    assert list(steps.values()) == [1875, 7500, None, 50_000, 782, 1710, 3419, None]
