import json
from pathlib import Path

from benchsuite_runner.suite import SUITE_VERSION, digests
from benchsuite_runner.suite.graph import weight_count
from benchsuite_runner.suite.recipes import variants_of
from benchsuite_runner.suite.workloads import WORKLOADS

PINNED = Path(__file__).parents[1] / "fixtures" / f"suite-{SUITE_VERSION}-digests.json"


def test_the_suite_version_names_these_digests():
    """If this fails, stored results are no longer comparable: see docs/architecture.md."""
    current = {
        name: {variant: digests.workload_digest(name, variant) for variant in variants_of(workload)}
        for name, workload in WORKLOADS.items()
    }
    assert current == json.loads(PINNED.read_text())


def test_changing_one_workload_changes_only_its_digest(monkeypatch):
    def every_digest():
        digests.workload_digest.cache_clear()
        digests._definition.cache_clear()
        return {name: digests.workload_digest(name, "stock") for name in WORKLOADS}

    before = every_digest()
    with monkeypatch.context() as patch:
        patch.setitem(WORKLOADS["dqn-cartpole"].options, "discount", 0.5)
        after = every_digest()
    assert every_digest() == before
    assert [name for name in before if before[name] != after[name]] == ["dqn-cartpole"]


def test_the_networks_and_epochs_are_those_of_the_field_reports():
    weights = {name: weight_count(w.network()) for name, w in WORKLOADS.items() if w.network}
    assert weights["mlp-mnist-train"] == 784 * 128 + 128 + 128 * 10 + 10
    assert weights["resnet18-train"] == 11_181_642
    assert weights["resnet50-cifar-train"] == 23_739_492
    steps = {n: w.steps_per_epoch(w.batch_sizes[0]) for n, w in WORKLOADS.items() if w.network}
    assert list(steps.values()) == [1875, 7500, None, 50_000, 782, 1710, 3419, None]
