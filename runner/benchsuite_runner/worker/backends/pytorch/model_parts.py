"""The model, batch and loss of a case: from the suite, a user's factory, or a name."""

import torch

from benchsuite_runner.protocol import CaseSpec
from benchsuite_runner.worker import seeded
from benchsuite_runner.worker.backends.pytorch.build import build, host_tensor
from benchsuite_runner.worker.backends.pytorch.named_models import named_parts
from benchsuite_runner.worker.backends.pytorch.network import LOSSES
from benchsuite_runner.worker.profiling import user_model
from benchsuite_runner.worker.profiling.user_model import OWN_LOSS, Parts, mapped, resized


def parts_of(case: CaseSpec) -> Parts:
    definition, size = case["workload"], case["batch_size"]
    if named := definition.get("named"):
        return named_parts(named, case["precision"], size)
    parts = _own_parts(case) if definition["kind"] == "custom" else _suite_parts(case)
    batch = mapped(torch.as_tensor, parts.batch)
    precision = case["precision"] if case["precision"] in ("bf16", "fp16") else None
    return parts._replace(batch=resized(batch, size) if size else batch, autocast=precision)


def _suite_parts(case: CaseSpec) -> Parts:
    definition = case["workload"]
    inputs, labels = map(host_tensor, seeded.batches(definition, case["batch_size"])[0])
    if "loss" not in definition:
        return Parts(build(definition), inputs)
    targets = torch.zeros(len(inputs), 2) if definition["kind"] == "dqn" else labels
    return Parts(build(definition), (inputs, targets), LOSSES[definition["loss"]])


def _own_parts(case: CaseSpec) -> Parts:
    definition = case["workload"]
    parts = user_model.load_parts(definition["file"], definition["factory"])
    if not isinstance(parts.model, torch.nn.Module):
        raise user_model.model_error(
            f"the model is a {type(parts.model).__name__}, not a torch.nn.Module; "
            "for a Keras model add --framework tensorflow"
        )
    is_own = isinstance(parts.loss, str) and parts.loss == OWN_LOSS
    if not (parts.loss is None or callable(parts.loss) or is_own):
        raise user_model.model_error(
            f'the third item must be a loss function, "{OWN_LOSS}" or None'
        )
    if parts.loss is None and definition.get("returns_loss"):
        return parts._replace(loss=OWN_LOSS)
    return parts
