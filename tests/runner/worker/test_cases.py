"""Cases run in this process, with both real frameworks."""

import functools
import itertools
import queue
import threading
import time
import weakref
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch

from benchsuite_runner.schema.case import Round
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import cartpole, images, probes, seeded, timing
from benchsuite_runner.worker.backends.pytorch import counting
from benchsuite_runner.worker.failures import CaseFailure, classify
from benchsuite_runner.worker.measure import measure

both = pytest.mark.parametrize("framework", ["torch", "tensorflow"])
LIGHT = [
    *("matmul", "membw", "launch", "transfer", "mlp-mnist-train", "cnn-mnist-train"),
    *("dqn-cartpole", "resnet18-infer", "input-pipeline"),
]
LARGE = ["facenet-infer", "resnet50-cifar-train"]


def failure_of(backend, case):
    with pytest.raises(CaseFailure) as caught:
        measure(backend, case, cold=False)
    return caught.value.status, caught.value.reason


@both
@pytest.mark.parametrize("workload", LIGHT)
def test_a_case_gives_a_valid_round(backends, spec, monkeypatch, framework, workload):
    # Every block seems to take as long as it should, so the second shows that the time has settled.
    ticks = functools.partial(next, itertools.count(time.perf_counter() + 1000, 2**-6))
    monkeypatch.setitem(timing.BlockTimer.__init__.__kwdefaults__, "clock", ticks)
    monkeypatch.setattr(probes, "_TRIAL_SECONDS", 0.002)
    case = spec(workload, framework)
    if workload == "matmul":
        case["workload"]["ladder"] = case["workload"]["ladder"][:3]
    result = measure(backends[framework], case, cold=True)
    one = Round.model_validate(vars(result.times), strict=False)
    assert (len(one.warmup), len(one.blocks), one.settled, one.cold) == (2, 3, True, True)
    assert (one.work is not None) == (workload in ("matmul", "membw", "transfer"))
    assert result.settings["intra_op_threads"] == 1
    assert result.settings["tf32"] is False


@both
@pytest.mark.parametrize(
    "workload",
    [
        pytest.param(name, marks=[pytest.mark.long] * (name in LARGE))
        for name, workload in WORKLOADS.items()
        if workload.network
    ],
)
def test_the_untrained_network_gives_the_reference_output(backends, spec, framework, workload):
    case = spec(workload, framework)
    backends[framework].prepare(case)
    output = backends[framework].network(case).untimed_output(seeded.fixed_input(case["workload"]))
    flat = output[0].ravel()
    assert [flat[0], flat[-1]] == pytest.approx([case["reference"][i] for i in (0, -1)], abs=1e-3)


@pytest.mark.parametrize(
    ("framework", "variant"),
    [
        *(("torch", "stock"), ("tensorflow", "stock")),
        *(pytest.param(f, "compiled", marks=pytest.mark.long) for f in ("torch", "tensorflow")),
    ],
)
def test_the_previous_case_is_freed_when_peak_memory_starts_to_count(
    backends, spec, monkeypatch, framework, variant
):
    backend, weights, alive = backends[framework], [], []

    def network(case, real=backend.network):
        made = real(case)
        first = made.variables[0] if framework == "tensorflow" else next(made.model.parameters())
        weights.append(weakref.ref(first))
        return made

    monkeypatch.setattr(backend, "network", network)
    monkeypatch.setattr(
        backend.devices, "reset_memory", lambda: alive.append([w() is not None for w in weights])
    )
    for _ in range(3):
        measure(backend, spec("mlp-mnist-train", framework, variant), cold=False)
    assert alive == [[], [False], [False, False]]


def test_the_next_case_does_not_wait_for_the_iterator_of_fit_to_end(backends, spec, monkeypatch):
    backend, ended_in = backends["tensorflow"], queue.Queue()

    def iterate(dataset, real=tf.data.Dataset.__iter__):
        iterator = real(dataset)
        weakref.finalize(iterator, lambda: ended_in.put(threading.current_thread()))
        return iterator

    with monkeypatch.context() as patch:
        patch.setattr(tf.data.Dataset, "__iter__", iterate)
        measure(backend, spec("mlp-mnist-train", "tensorflow"), cold=False)
    measure(backend, spec("launch", "tensorflow"), cold=False)
    assert ended_in.get(timeout=60) is not threading.current_thread()


@both
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_the_tuned_variant_trains_in_each_precision(
    backends, spec, monkeypatch, framework, precision
):
    case = spec("mlp-mnist-train", framework, "tuned", precision)
    backend, types = backends[framework], []

    def network(case, real=backend.network):
        made = real(case)
        if framework == "torch":
            layer = next(m for m in made.model.modules() if isinstance(m, torch.nn.Linear))
            layer.register_forward_hook(lambda _, __, output: types.append(str(output.dtype)))
        else:
            layer = next(m for m in made.model.layers if isinstance(m, keras.layers.Dense))
            types.append(layer.compute_dtype)
        return made

    monkeypatch.setattr(backend, "network", network)
    measure(backend, case, cold=False)
    wanted = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}[precision]
    assert types[-1].removeprefix("torch.") == wanted


def test_the_compiled_variant_of_tensorflow_uses_xla_and_stock_on_a_cpu_does_not(backends, spec):
    used = [
        measure(backends["tensorflow"], spec("dqn-cartpole", "tensorflow", variant), cold=False)
        for variant in ("compiled", "stock")
    ]
    assert [result.settings["xla"] for result in used] == [True, False]


@both
@pytest.mark.parametrize("workload", ["mlp-mnist-train", "dqn-cartpole"])
def test_a_skipped_optimiser_step_is_invalid(backends, spec, monkeypatch, framework, workload):
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: None)
    monkeypatch.setattr(keras.optimizers.Adam, "update_step", lambda *_: None)
    assert failure_of(backends[framework], spec(workload, framework)) == (
        "invalid",
        "training did not change the weights",
    )


@both
def test_a_nan_in_training_is_invalid(backends, spec, monkeypatch, framework):
    def poisoned(definition, size, real=seeded.batches):
        batches = real(definition, size)
        batches[1][0][0, 0] = np.nan
        return batches

    monkeypatch.setattr(seeded, "batches", poisoned)
    status, reason = failure_of(backends[framework], spec("mlp-mnist-train", framework))
    assert status == "invalid" and "not finite" in reason


@both
@pytest.mark.parametrize("workload", ["mlp-mnist-train", "resnet18-infer"])
def test_a_wrong_output_is_invalid(backends, spec, framework, workload):
    case = spec(workload, framework)
    case["reference"] = [1.01 * value for value in case["reference"]]
    status, reason = failure_of(backends[framework], case)
    assert status == "invalid" and "0.001 is allowed" in reason


@both
def test_work_on_another_device_than_the_named_one_is_invalid(
    backends, spec, monkeypatch, framework
):
    name = {"torch": "kind", "tensorflow": "_type"}[framework]
    monkeypatch.setattr(backends[framework].devices, name, "GPU")
    for workload in ("mlp-mnist-train", "launch"):
        status, reason = failure_of(backends[framework], spec(workload, framework))
        assert status == "invalid" and "not on GPU" in reason


def test_a_pipeline_that_swaps_colours_is_invalid():
    definition = WORKLOADS["input-pipeline"].definition()
    image = np.asarray(images.seeded_image(definition, 0).resize((256, 256))) / 255
    images.check_first_image(definition, image)
    with pytest.raises(CaseFailure):
        images.check_first_image(definition, image[..., ::-1])


def test_membw_works_past_four_times_the_last_cache_or_not_at_all(backends, spec):
    case = {**spec("membw", "torch"), "cache_bytes": 20 * 2**20}
    assert 8 * measure(backends["torch"], case, cold=False).times.size > 80 * 2**20
    assert failure_of(backends["torch"], {**case, "memory_bytes": 2**27})[0] == "oom"


def test_a_failed_allocation_counts_as_out_of_memory_in_both_frameworks():
    import tensorflow as tf

    for allocate in (
        lambda: torch.empty(2**58),
        lambda: tf.raw_ops.Empty(shape=[2**28, 2**28], dtype=tf.float32),
    ):
        with pytest.raises(Exception) as caught:
            allocate()
        assert classify(caught.value).status == "oom"


def test_the_cart_moves_with_the_push_and_the_pole_falls_the_other_way():
    state, ticks, ended = (0.0, 0.0, 0.0, 0.0), 0, False
    assert cartpole.advance(state, True)[0] == pytest.approx((0, 0.19512, 0, -0.29268), abs=1e-5)
    while not ended:
        (state, ended), ticks = cartpole.advance(state, True), ticks + 1
    assert ticks == 9 and state[0] > 0 > state[2]


def test_timing_a_fit_leaves_its_logs_on_the_thread_where_a_plain_fit_has_them(
    backends, spec, monkeypatch
):
    backend, case, inline = backends["tensorflow"], spec("mlp-mnist-train", "tensorflow"), []
    here = threading.current_thread()
    monkeypatch.setattr(
        keras.callbacks.History,
        "on_train_batch_end",
        lambda *_, **__: inline.append(threading.current_thread() is here),
    )
    measure(backend, case, cold=False)
    backend.network(case).model.fit(*seeded.batches(case["workload"], 32)[0], verbose=0)
    *timed, plain = inline
    assert set(timed) == {plain}


def test_a_users_keras_model_keeps_tensorflows_tf32_default(backends, spec):
    import tensorflow as tf

    backend, case = backends["tensorflow"], spec("launch", "tensorflow")
    tf.config.experimental.enable_tensor_float_32_execution(True)
    backend.prepare({**case, "workload": {"kind": "custom"}})
    assert backend.settings()["tf32"]
    backend.prepare(case)
    assert not backend.settings()["tf32"]


def test_replicating_a_network_for_data_parallel_generates_no_code(backends, spec):
    network = backends["torch"].network(spec("cnn-mnist-train", "torch")).model
    with mock.patch("builtins.exec", side_effect=AssertionError), mock.patch("builtins.compile"):
        replicas = [module._replicate_for_data_parallel() for module in network.modules()]
    assert [type(replica) for replica in replicas] == [type(module) for module in network.modules()]


def test_a_missing_compiler_on_windows_is_unsupported():
    assert classify(RuntimeError("Compiler: cl is not found.")).status == "unsupported"


def test_a_long_timing_leaves_no_denormal_number_in_adams_state(backends, spec):
    def denormal_share(restarts):
        backend, case = backends["torch"], spec("mlp-mnist-train", "torch")
        network = backend.network(case)
        network.restart = network.restart if restarts else None
        # A unit that dies after its first step.
        factors = itertools.chain([1], itertools.repeat(0))
        [*network.model.parameters()][1].register_hook(lambda gradient: gradient * next(factors))
        with mock.patch.object(backend, "network", return_value=network):
            loaded = measure(backend, case, cold=False)
        while sum(steps for steps, _ in loaded.times.blocks) < 850:
            loaded.another_block()
        return counting.denormal_share([s["exp_avg"] for s in network.optimizer.state.values()])

    assert denormal_share(restarts=True) == 0 < denormal_share(restarts=False)


@both
def test_two_loaded_cases_take_turns_and_keep_their_own_precision(backends, spec, framework):
    backend, loaded = backends[framework], {}
    for precision in ("tf32", "fp32"):
        case = spec("mlp-mnist-train", framework, precision=precision)
        loaded[precision] = measure(backend, case, cold=False, alone=not loaded)
    for precision, each in loaded.items():
        blocks = len(each.times.blocks)
        each.another_block(lead_in_steps=2)
        each.check()
        assert len(each.times.blocks) == blocks + 1
        assert backend.settings()["tf32"] == (precision == "tf32")
