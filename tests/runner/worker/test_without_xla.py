"""Keras turns XLA on by itself where it sees a GPU, unless discovery found that XLA fails."""

import pytest

from benchsuite_runner.worker.failures import CaseFailure


@pytest.fixture
def backend(backends, monkeypatch):
    import tensorflow as tf

    seen = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
    real = tf.config.list_physical_devices
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *k: real(*k) if k else seen)
    return backends["tensorflow"]


@pytest.mark.parametrize("xla", [True, False])
@pytest.mark.parametrize("trains", [True, False])
def test_a_stock_case_records_whether_it_used_xla(backend, spec, xla, trains):
    case = spec("mlp-mnist-train", "tensorflow") | {"xla": xla}
    if not trains:
        case["workload"] = {k: v for k, v in case["workload"].items() if k != "adam"}
    backend.prepare(case)
    backend.network(case)
    assert backend.settings()["xla"] is xla


def test_a_profiled_model_runs_without_xla_and_refuses_it_as_a_remedy(backend, spec):
    case = spec("mlp-mnist-train", "tensorflow") | {"xla": False}
    backend.prepare(case)
    subject = backend.profiled_model(case)
    assert subject._model({}).jit_compile is False
    with pytest.raises(CaseFailure, match="XLA"):
        subject.trial({"call": "xla"})
