"""A network under a variant's recipe, with its training and inference steps."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from benchsuite_runner.protocol import CaseSpec, Recipe
from benchsuite_runner.worker import checks
from benchsuite_runner.worker.backends.pytorch.build import build, host_tensor
from benchsuite_runner.worker.backends.pytorch.devices import TorchDevices
from benchsuite_runner.worker.backends.pytorch.restart import training_restart
from benchsuite_runner.worker.seeded import Array, Batch, fixed_input
from benchsuite_runner.worker.timing import BlockTimer

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# Low enough that no step overflows and is skipped, which would look like speed.
_LOSS_SCALE = 1024.0


def cross_entropy(logits: Any, labels: Any) -> Any:
    if logits.ndim > 2:
        logits, labels = logits.flatten(0, -2), labels.flatten()
    return functional.cross_entropy(logits, labels)


LOSSES: dict[str, Any] = {"cross_entropy": cross_entropy, "mse": functional.mse_loss}


class TorchNetwork:
    def __init__(self, case: CaseSpec, devices: TorchDevices) -> None:
        definition, recipe = case["workload"], case["recipe"]
        self._devices, self._device = devices, devices.first
        self._channels_last = bool(recipe.get("channels_last"))
        self._half = HALF_TYPES.get(case["precision"])
        self._sharded = recipe.get("replicas") == "DistributedDataParallel"
        self._scaler: Any = None
        self._loss: Any = None
        self.optimizer: Any = None

        self.model = build(definition).to(self._device).train("adam" in definition)
        if self._channels_last:
            self.model = self.model.to(memory_format=torch.channels_last)
        if adam := definition.get("adam"):
            self._loss_of = LOSSES[definition["loss"]]
            self.optimizer = torch.optim.Adam(
                self.model.parameters(),
                lr=adam["learning_rate"],
                betas=(adam["beta_1"], adam["beta_2"]),
                eps=adam["epsilon"],
                fused=recipe.get("fused_optimizer"),
            )
            if case["precision"] == "fp16":
                self._scaler = torch.amp.GradScaler(devices.kind, init_scale=_LOSS_SCALE)
        if recipe.get("ipex"):
            self._apply_ipex(case)
        self._forward = self._wrapped(recipe)
        self.restart = training_restart(self.optimizer)

    def check_placement(self) -> None:
        checks.check_device({p.device.type for p in self.model.parameters()}, self._devices.kind)

    def untimed_output(self, inputs: Array) -> Array:
        training = self.model.training
        try:
            return self._output(self.model.eval(), self._host(inputs))
        finally:
            self.model.train(training)

    def watched_weights(self) -> list[Array]:
        kernels = [parameter for parameter in self.model.parameters() if parameter.ndim > 1]
        return [k.detach().float().cpu().numpy().copy() for k in (kernels[0], kernels[-1])]

    def predictor(self, inputs: Array) -> Callable[[], Array]:
        host = self._host(inputs)
        return lambda: self._output(self._forward, host)

    def predict(self, inputs: Array) -> Array:
        return self._output(self._forward, torch.from_numpy(inputs))

    def train_on_batch(self, inputs: Array, targets: Array) -> None:
        self.step(torch.from_numpy(inputs), torch.from_numpy(targets))

    def trainer(self, batches: list[Batch]) -> Callable[[BlockTimer], None]:
        # Each process takes its own part of every global batch.
        shard = slice(None)
        if self._sharded:
            shard = slice(torch.distributed.get_rank(), None, torch.distributed.get_world_size())
        pool = itertools.cycle([(self._host(x[shard]), self._host(y[shard])) for x, y in batches])
        return lambda timer: timer.run(lambda: self.step(*next(pool)), self.loss)

    def step(self, inputs: Any, targets: Any) -> None:
        self.optimizer.zero_grad()
        with self._autocast():
            loss = self._loss_of(self._forward(inputs.to(self._device)), targets.to(self._device))
        if self._scaler:
            self._scaler.scale(loss).backward()
            self._scaler.step(self.optimizer)
            self._scaler.update()
        else:
            loss.backward()
            self.optimizer.step()
        self._loss = loss

    def loss(self) -> float:
        return float(self._loss.item())

    def _output(self, forward: Any, host: Any) -> Array:
        with torch.no_grad(), self._autocast():
            output: Array = forward(host.to(self._device)).float().cpu().numpy()
        return output

    def _host(self, array: Array) -> Any:
        return host_tensor(array, channels_last=self._channels_last)

    def _autocast(self) -> Any:
        if self._half:
            return torch.autocast(self._devices.kind, self._half)
        return contextlib.nullcontext()

    def _apply_ipex(self, case: CaseSpec) -> None:
        import intel_extension_for_pytorch as ipex

        options = {"dtype": self._half or torch.float32}
        if case["recipe"].get("sample_input"):
            batch = fixed_input(case["workload"]).repeat(case["batch_size"], 0)
            options["sample_input"] = self._host(batch)
        if self.optimizer:
            options["optimizer"] = self.optimizer
            self.model, self.optimizer = ipex.optimize(self.model, **options)
        else:
            self.model = ipex.optimize(self.model, **options)

    def _wrapped(self, recipe: Recipe) -> Any:
        if recipe.get("compile"):
            # Weights become constants, so batch norm is folded and kernels are packed once.
            # Not as an option of `compile`: the tracer reads it before those apply.
            from torch._inductor import config

            config.freezing = bool(recipe.get("freeze_for_inference")) and self.optimizer is None
            return torch.compile(self.model, dynamic=False)
        if recipe.get("replicas") == "DataParallel":
            return torch.nn.DataParallel(self.model, self._devices.indices)
        if self._sharded:
            ids = None if self._devices.kind == "cpu" else self._devices.indices
            return torch.nn.parallel.DistributedDataParallel(self.model, ids)
        return self.model
