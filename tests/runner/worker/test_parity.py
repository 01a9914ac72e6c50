"""Both frameworks do the same work. docs/suite.md states these tolerances."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import torch

from benchsuite_runner.suite.digests import reference_output
from benchsuite_runner.suite.graph import weight_count
from benchsuite_runner.suite.recipes import TOLERANCES
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import checks, seeded
from benchsuite_runner.worker.backends.pytorch import build as torch_side
from benchsuite_runner.worker.backends.pytorch.network import cross_entropy
from benchsuite_runner.worker.backends.tensorflow import build as keras_side
from benchsuite_runner.worker.backends.tensorflow.network import loss_named

OUTPUT, LOSS, GRADIENTS, ADAM = 1e-3, 1e-4, 1e-1, 1e-2
BATCH = {
    "mlp-mnist-train": 32,
    "cnn-mnist-train": 16,
    "facenet-infer": 8,
    "dqn-cartpole": 32,
    "resnet50-cifar-train": 32,
    "resnet18-train": 2,
    "transformer-train": 1,
}
LARGE = ["facenet-infer", "resnet50-cifar-train"]
long = pytest.mark.long


@pytest.fixture(autouse=True)
def _in_fp32(backends, spec):
    backends["tensorflow"].prepare(spec("launch", "tensorflow"))


def without_dropout(name):
    definition = WORKLOADS[name].definition()
    for layer in definition["layers"]:
        if layer["op"] == "dropout":
            layer["rate"] = 0.0
    return definition


def batch_of(definition):
    inputs, labels = seeded.batches(definition, BATCH[definition["name"]])[0]
    if definition.get("loss") == "mse":
        return inputs, seeded.uniform([7], [len(inputs), 2])
    return inputs, labels


def torch_pass(definition, inputs, targets):
    model = torch_side.build(definition).train()
    output = model(torch_side.host_tensor(inputs))
    loss_of = torch.nn.functional.mse_loss if targets.dtype == np.float32 else cross_entropy
    loss = loss_of(output, torch.from_numpy(targets))
    loss.backward()
    return output.detach().numpy(), loss.item(), [p.grad.numpy() for p in model.parameters()]


def keras_pass(definition, inputs, targets):
    model, variables = keras_side.build(definition)
    assert len(variables) == len(model.trainable_weights)
    with tf.GradientTape() as tape:
        output = model(inputs, training=True)
        loss = loss_named(definition.get("loss"))(targets, output)
    gradients = [tf.convert_to_tensor(g).numpy() for g in tape.gradient(loss, variables)]
    return output.numpy(), float(loss), as_torch_has_them(definition, gradients)


def as_torch_has_them(definition, arrays):
    layers = definition["layers"]
    described = [(place, w) for place, layer in enumerate(layers) for w in layer["weights"]]
    return [
        torch_side.in_torch_layout(layers, place, array.reshape(weight["shape"]))
        for (place, weight), array in zip(described, arrays, strict=True)
    ]


def distance(got, wanted):
    """The worst tensor's error. One whose gradient is all but zero is judged by the typical."""
    typical = np.median([np.linalg.norm(each) for each in wanted])
    return max(
        np.linalg.norm(a - b) / max(np.linalg.norm(b), 0.1 * typical)
        for a, b in zip(got, wanted, strict=True)
    )


def test_every_network_is_covered():
    networks = {w.network for w in WORKLOADS.values() if w.network}
    assert {WORKLOADS[name].network for name in BATCH} == networks


@pytest.mark.parametrize("name", [pytest.param(n, marks=[long] * (n in LARGE)) for n in BATCH])
def test_both_frameworks_have_the_same_weights_output_loss_and_gradients(name):
    definition = without_dropout(name)
    batch = batch_of(definition)
    ours, theirs = torch_pass(definition, *batch), keras_pass(definition, *batch)
    counts = {sum(gradient.size for gradient in side[2]) for side in (ours, theirs)}
    assert counts == {weight_count(definition["layers"])}
    errors = (
        checks.relative_error(theirs[0], ours[0]),
        abs(theirs[1] / ours[1] - 1),
        distance(theirs[2], ours[2]),
    )
    print("output {:.1e}, loss {:.1e}, gradients {:.1e}".format(*errors))
    assert errors[0] < OUTPUT and errors[1] < LOSS and errors[2] < GRADIENTS


@pytest.mark.parametrize("fault", ["stride", "padding"])
@pytest.mark.parametrize("name", ["resnet18-train", *(pytest.param(n, marks=long) for n in LARGE)])
def test_a_wrong_stride_or_padding_exceeds_every_tolerance(name, fault):
    right, wrong = without_dropout(name), without_dropout(name)
    pool = next(layer for layer in wrong["layers"] if layer["op"] == "max_pool")
    if fault == "stride":
        pool["stride"] = 3
    else:
        pool["padding"] = [1 - pool["padding"][0]] * 2
    inputs, targets = (part[:8] for part in batch_of(right))
    good, bad = torch_pass(right, inputs, targets), torch_pass(wrong, inputs, targets)
    assert checks.relative_error(bad[0], good[0]) > OUTPUT
    assert abs(bad[1] / good[1] - 1) > LOSS
    assert distance(bad[2], good[2]) > GRADIENTS


def test_the_lopsided_padding_of_keras_fails_the_reference_check(monkeypatch):
    definition = WORKLOADS["resnet18-infer"].definition()
    monkeypatch.setattr(keras_side, "_padded", lambda _, x: (x, "same"))
    output = keras_side.build(definition)[0](seeded.fixed_input(definition)).numpy()
    error = checks.relative_error(checks.sample_of(output), reference_output("resnet18-infer"))
    assert error > TOLERANCES["fp32"]


@long
def test_the_resnet50_is_the_one_that_keras_ships():
    definition = WORKLOADS["resnet50-cifar-train"].definition()
    ours = keras_side.build(definition)[0]
    shipped = keras.applications.ResNet50(
        weights=None, input_shape=(32, 32, 3), classes=100, classifier_activation=None
    )
    shipped.set_weights(ours.get_weights())
    inputs = seeded.fixed_input(definition)
    assert weight_count(definition["layers"]) == 23_739_492
    assert checks.relative_error(ours(inputs), shipped(inputs)) < 1e-5


@pytest.mark.parametrize("variant", ["stock", "tuned"])
def test_adam_moves_the_perceptron_the_same_way(backends, spec, variant):
    networks = {n: b.network(spec("mlp-mnist-train", n, variant)) for n, b in backends.items()}
    definition = WORKLOADS["mlp-mnist-train"].definition()
    start = [p.detach().numpy().copy() for p in networks["torch"].model.parameters()]
    for batch in seeded.batches(definition, 32)[:10]:
        for network in networks.values():
            network.train_on_batch(*batch)
    ours = [p.detach().numpy() for p in networks["torch"].model.parameters()]
    theirs = as_torch_has_them(definition, [v.numpy() for v in networks["tensorflow"].variables])
    moves = [[now - then for now, then in zip(side, start, strict=True)] for side in (ours, theirs)]
    print(f"Adam {distance(*moves):.1e}")
    assert distance(*moves) < ADAM
