"""Sees optimiser steps, or else whole forward calls, and the waits for a `DataLoader`."""

import os
import time
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import dataloader

from benchsuite_runner.worker.backends.pytorch import counting
from benchsuite_runner.worker.profiling.script.log import Log, wrap
from benchsuite_runner.worker.profiling.user_model import arrays_of

_COUNTED_STEP = 3
_TRIAL_STEPS = range(10, 40)


class TorchWatcher:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._optimizer: Any = None
        self._depth = 0
        self._shape: Any = None
        self._model: Any = None
        self._counter: Any = None
        self._kind = "plain"
        self._steps_at_start = 0

    def call(self, real: Any, module: Any, *inputs: Any, **options: Any) -> Any:
        if self._depth or isinstance(module, torch.nn.modules.loss._Loss):
            return real(module, *inputs, **options)
        self._depth = 1
        if is_model := next(module.parameters(), None) is not None:
            self._log.work_begins()
            if self._shape is None:
                self._shape, self._model = [tuple(a.shape) for a in arrays_of(inputs)], module
        try:
            return real(module, *inputs, **options)
        finally:
            self._depth = 0
            if is_model and self._optimizer is None and not torch.is_grad_enabled():
                self._step()

    def optimizer_stepped(self, optimizer: Any, *_: Any) -> None:
        if self._optimizer is None:
            self._optimizer = optimizer
            self._log.restart()
        # With two optimisers, as in a GAN, one step is a turn of both.
        if optimizer is self._optimizer:
            self._step()

    def start_loader(self, real: Any, loader: Any) -> Any:
        self._steps_at_start = len(self._log.steps)
        self._log.facts.setdefault("loader_workers", loader.num_workers)
        return self._waiting(real, loader)

    def next_batch(self, real: Any, batches: Any) -> Any:
        try:
            return self._waiting(real, batches)
        except StopIteration:
            self._log.at_boundary |= len(self._log.steps) > self._steps_at_start
            raise

    def _waiting(self, real: Any, argument: Any) -> Any:
        self._log.work_begins()
        began = time.perf_counter()
        try:
            return real(argument)
        finally:
            self._log.waited += time.perf_counter() - began

    def _step(self) -> None:
        log, number = self._log, len(self._log.steps)
        kind, self._kind = self._kind, "plain"
        if self._counter is not None:
            log.aside(self._end_count)
        if kind == "no_anomaly_detection":
            torch.set_anomaly_enabled(True)
        if number in _TRIAL_STEPS and torch.cuda.is_initialized():
            began = log.now()
            torch.cuda.synchronize()
            share = (log.now() - began) / (log.now() - log.steps[-1][0])
            log.facts["unwaited_share"] = min(share, log.facts.get("unwaited_share", 1))
        log.facts["anomaly_detection"] = torch.is_anomaly_enabled()
        shape, self._shape = self._shape, None
        log.step(shape, kind)
        if number == _COUNTED_STEP:
            log.aside(self._begin_count)
        elif log.facts["anomaly_detection"] and number in _TRIAL_STEPS and number % 2:
            # It only checks, so steps without it compute just the same.
            torch.set_anomaly_enabled(False)
            self._kind = "no_anomaly_detection"

    def _begin_count(self) -> None:
        weights = list(self._model.parameters())
        self._log.facts |= {
            "framework": "torch",
            "device": weights[0].device.type,
            "weights": sum(weight.numel() for weight in weights),
            "denormal_share": counting.denormal_share(weights),
            "launch_blocking": os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
            "threads": torch.get_num_threads(),
        }
        # Counting would make a compiled model compile again.
        if not any(hasattr(module, "_orig_mod") for module in self._model.modules()):
            self._counter, self._kind = counting.OperationCounter().__enter__(), "counted"

    def _end_count(self) -> None:
        counter, self._counter = self._counter, None
        counter.__exit__(None, None, None)
        self._log.facts["operations"] = counter.operations
        self._log.facts["half_slowdown"] = counting.half_slowdown(counter.half_type)


def attach(log: Log) -> None:
    watcher = TorchWatcher(log)
    register_optimizer_step_post_hook(watcher.optimizer_stepped)
    for owner, name, around in (
        (torch.nn.Module, "__call__", watcher.call),
        (dataloader.DataLoader, "__iter__", watcher.start_loader),
        (dataloader._BaseDataLoaderIter, "__next__", watcher.next_batch),
    ):
        wrap(owner, name, around)
