"""The count of a Keras model, from a profile of one step, since TensorFlow has no meta device."""

from collections.abc import Sequence

from benchsuite_registry.analysis.roofline import size_of
from benchsuite_runner.protocol import Linear, ModelCount, ModelProfile, PassCount, StepCount


def graph_pass(operations: Sequence[Sequence[float]], size: float) -> PassCount:
    """From each operation's FLOP and bytes, which grow with the batch's `size`."""
    flop, moved = (sum(operation[n] for operation in operations) / size for n in (0, 1))
    # TensorFlow allows TF32 everywhere, as PyTorch does in convolutions. A graph launches cheaply.
    return PassCount(
        Linear(0, flop),
        Linear(0, 0),
        Linear(0, moved),
        len(operations) // 4,
        convolution_bytes=Linear(0, sum(each[1] for each in operations if each[0]) / size),
    )


def count_from_profile(profile: ModelProfile, devices: Sequence[str]) -> ModelCount:
    size = profile.batch_size
    work = graph_pass(profile.operations, size)
    weights = 4 * profile.weights
    gradients = weights * profile.training
    fixed = weights + 3 * gradients
    peak = Linear(fixed, max(_peak_bytes(profile) - fixed, 0) / size)
    step = StepCount([work], [peak], weights, gradients, 2 * gradients)
    return ModelCount(
        "train" if profile.training else "infer",
        "fp32",
        size,
        profile.weights,
        profile.weights * profile.training,
        dict.fromkeys(devices, step),
        epoch_samples=profile.epoch_samples,
        notes=["A Keras model is counted roughly, from a step on this CPU. No data checks that."],
    )


def _peak_bytes(profile: ModelProfile) -> float:
    """Weights, and for training their gradients and Adam's state, with the activations kept."""
    if profile.training:
        return 16 * profile.weights + 4 * max(size_of(profile).activations - profile.weights, 0)
    return 4 * profile.weights + max((operation[1] for operation in profile.operations), default=0)
