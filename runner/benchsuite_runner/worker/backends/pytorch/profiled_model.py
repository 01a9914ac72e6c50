"""A PyTorch model to be profiled."""

import contextlib
import copy
import os
from collections.abc import Iterator, Sized
from typing import Any

import torch

from benchsuite_runner.protocol import CaseSpec, ModelChanges, ModelProfile, OperationCost
from benchsuite_runner.worker import cartpole, checks, seeded
from benchsuite_runner.worker.backends.pytorch import counting
from benchsuite_runner.worker.backends.pytorch.build import build, host_tensor
from benchsuite_runner.worker.backends.pytorch.devices import TorchDevices
from benchsuite_runner.worker.backends.pytorch.network import HALF_TYPES, LOSSES
from benchsuite_runner.worker.backends.pytorch.restart import training_restart
from benchsuite_runner.worker.profiling import user_model
from benchsuite_runner.worker.profiling.user_model import (
    Parts,
    Step,
    Trial,
    mapped,
    resized,
    takes_targets,
)
from benchsuite_runner.worker.seeded import Array


def _parts(case: CaseSpec) -> Parts:
    definition = case["workload"]
    if definition["kind"] == "custom":
        return user_model.load_parts(definition["file"], definition["factory"])
    inputs, labels = map(host_tensor, seeded.batches(definition, case["batch_size"])[0])
    if "loss" not in definition:
        return Parts(build(definition), inputs)
    targets = torch.zeros(len(inputs), 2) if definition["kind"] == "dqn" else labels
    return Parts(build(definition), (inputs, targets), LOSSES[definition["loss"]])


class _TorchTrial:
    """One copy of the model, with one set of changes."""

    def __init__(self, parts: Parts, devices: TorchDevices, changes: ModelChanges) -> None:
        self._devices, self._loss, self._changes = devices, parts.loss, changes
        self.latest: Any = None
        modifies_model = changes.keys() - {"batch_size", "loader"}
        model = copy.deepcopy(parts.model) if modifies_model else parts.model
        model = model.to(devices.first).train(parts.loss is not None)
        if changes.get("channels_last"):
            model = model.to(memory_format=torch.channels_last)
        if changes.get("precision") == "fp32":
            model = model.float()
        for weight in model.parameters() if changes.get("zero_denormals") else ():
            weight.data.masked_fill_(counting.denormal(weight.data), 0)
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        if parts.loss is not None and not weights:
            raise user_model.model_error("a loss was given, but the model has no weight to train")
        fused = changes.get("fused_optimizer")
        self._optimizer = None if parts.loss is None else torch.optim.Adam(weights, fused=fused)
        self._model = torch.compile(model) if changes.get("compile") else model
        self.restart = training_restart(self._optimizer)

    def on_host(self, tensor: Any) -> Any:
        tensor = torch.as_tensor(tensor)
        if self._changes.get("precision") == "fp32" and tensor.is_floating_point():
            tensor = tensor.float()
        if self._changes.get("channels_last") and tensor.ndim == 4:
            tensor = tensor.contiguous(memory_format=torch.channels_last)
        return tensor

    def step(self, batch: Any, *, learn: bool = True) -> Any:
        batch = mapped(lambda tensor: tensor.to(self._devices.first), batch)
        learns = learn and self._optimizer is not None
        inputs, targets = batch, None
        if learns and isinstance(batch, list) and len(batch) > 1 and takes_targets(self._loss):
            inputs, targets = batch[:-1], batch[-1]
        half = HALF_TYPES.get(self._changes.get("precision", ""))
        autocast = torch.autocast(self._devices.kind, half) if half else contextlib.nullcontext()
        with torch.set_grad_enabled(learns), autocast:
            if isinstance(inputs, dict):
                self.latest = self._model(**inputs)
            else:
                self.latest = self._model(*inputs if isinstance(inputs, list) else [inputs])
            if learns:
                self.latest = self._loss_of(self.latest, targets)
        if learns and self._optimizer:
            self._optimizer.zero_grad()
            self.latest.backward()
            self._optimizer.step()
        return self.latest

    def _loss_of(self, output: Any, targets: Any) -> Any:
        if targets is not None:
            return self._loss(output, targets)
        if not takes_targets(self._loss):
            return self._loss(output)
        name = getattr(self._loss, "__name__", type(self._loss).__name__).lower()
        if "nll" in name or ("entropy" in name and "binary" not in name):
            return self._loss(output, torch.zeros_like(output[:, 0], dtype=torch.long))
        return self._loss(output, torch.zeros_like(output))

    def predict(self, inputs: Array) -> Array:
        values: Array = self.step(torch.from_numpy(inputs), learn=False).float().cpu().numpy()
        return values

    def train_on_batch(self, inputs: Array, targets: Array) -> None:
        self.step([torch.from_numpy(inputs), torch.from_numpy(targets)])


class ProfiledTorchModel:
    def __init__(self, case: CaseSpec, devices: TorchDevices) -> None:
        self._definition, self._devices = case["workload"], devices
        parts = _parts(case)
        if not isinstance(parts.model, torch.nn.Module):
            raise user_model.model_error(
                f"the model is a {type(parts.model).__name__}, not a torch.nn.Module; "
                "for a Keras model add --framework tensorflow"
            )
        if parts.loss is not None and not callable(parts.loss):
            raise user_model.model_error("the third item must be a loss function, or None")
        batch = mapped(torch.as_tensor, parts.batch)
        if case["batch_size"]:
            batch = resized(batch, case["batch_size"])
        self._parts, self.batch_size = parts._replace(batch=batch), user_model.batch_size_of(batch)
        self._running: _TorchTrial | None = None

    def describe(self) -> ModelProfile:
        parts = self._parts
        weights, arrays = list(parts.model.parameters()), user_model.arrays_of(parts.batch)
        dataset = getattr(parts.loader, "dataset", None)
        step = self.trial({}).step
        with counting.OperationCounter() as counter:
            step()
        return ModelProfile(
            batch_size=self.batch_size,
            training=parts.loss is not None,
            weights=sum(weight.numel() for weight in weights),
            batch_bytes=sum(array.numel() * array.element_size() for array in arrays),
            float_batch=arrays[0].is_floating_point(),
            has_images=any(weight.ndim == 4 for weight in weights),
            has_loader=parts.loader is not None,
            loader_workers=getattr(parts.loader, "num_workers", None),
            epoch_samples=len(dataset) if isinstance(dataset, Sized) else None,
            threads=torch.get_num_threads(),
            anomaly_detection=torch.is_anomaly_enabled(),
            launch_blocking=os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
            denormal_share=counting.denormal_share(weights),
            half_slowdown=counting.half_slowdown(counter.half_type),
        )

    def trial(self, changes: ModelChanges) -> Trial:
        self._running = running = _TorchTrial(self._parts, self._devices, changes)
        size, restart = changes.get("batch_size", self.batch_size), running.restart
        if self._definition["kind"] == "dqn":
            return Trial(cartpole.Agent(running, self._definition, size).step, restart)
        if "loader" in changes:
            batches = user_model.endless(self._loader(changes["loader"]))
            return Trial(lambda: running.step(self._without_extra_labels(next(batches))), restart)
        batch = mapped(running.on_host, resized(self._parts.batch, size))
        return Trial(lambda: running.step(batch), restart)

    @contextlib.contextmanager
    def switched(self, changes: ModelChanges) -> Iterator[None]:
        threads, anomaly = torch.get_num_threads(), torch.is_anomaly_enabled()
        if "threads" in changes:
            torch.set_num_threads(changes["threads"])
        torch.set_anomaly_enabled(changes.get("anomaly_detection", anomaly))
        try:
            yield
        finally:
            if "threads" in changes:
                torch.set_num_threads(threads)
            if "anomaly_detection" in changes:
                torch.set_anomaly_enabled(anomaly)

    def count(self) -> list[OperationCost]:
        step = self.trial({}).step
        step()  # The first also makes the optimiser's state.
        with counting.OperationCounter() as counter:
            step()
        return list(counter.operations)

    def copy_step(self) -> Step:
        return lambda: mapped(lambda tensor: tensor.to(self._devices.first), self._parts.batch)

    def check(self) -> None:
        for output in user_model.arrays_of(self._running and self._running.latest)[:1]:
            checks.check_finite(output.detach().float().cpu().numpy(), "the model's output or loss")

    def _loader(self, workers: int | None) -> Any:
        given = self._parts.loader
        if workers is None:
            return given
        return torch.utils.data.DataLoader(
            given.dataset,
            batch_sampler=given.batch_sampler,
            collate_fn=given.collate_fn,
            num_workers=workers,
            persistent_workers=True,
        )

    def _without_extra_labels(self, batch: Any) -> Any:
        """A loader may add labels that the example lacks."""
        drops = isinstance(batch, (list, tuple)) and hasattr(self._parts.batch, "shape")
        wanted = self._parts.loss is not None and takes_targets(self._parts.loss)
        return batch[0] if drops and not wanted else batch
