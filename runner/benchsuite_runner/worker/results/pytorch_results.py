"""Seeds PyTorch, and records its losses, weights, inputs and outputs."""

import itertools
import random
import sys
import weakref
from collections.abc import Iterable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.data import DataLoader

from benchsuite_runner.worker.results import samples
from benchsuite_runner.worker.results.recorder import ResultRecorder
from benchsuite_runner.worker.tracing import pytorch_hooks
from benchsuite_runner.worker.tracing.tracer import StepKind

# These choose how an update is computed, and not what it is.
_IMPLEMENTATION = ("params", "param_names", "foreach", "fused", "capturable", "differentiable")
_MOST_OPTIMIZERS = 8


class PyTorchResults:
    def __init__(self, recorder: ResultRecorder) -> None:
        self._recorder, self._tracer, self._found = recorder, recorder.tracer, recorder.found
        self._names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._optimizers: list[weakref.ref[Any]] = []
        # Kept, so that the last weights can be read after the script's own variables are gone.
        self._latest: Any = None
        self._unscaled: Any = None
        self._rounded: set[int] = set()
        self._loaders: set[tuple[int, bool]] = set()
        self._reseeds = itertools.count()
        self._kind, self._compiled = StepKind.CALL, False
        self._row_shapes: list[tuple[int, ...]] = []
        self._random_state: list[Any] = []

    def attach(self) -> None:
        torch.manual_seed(self._recorder.seed)
        tracer, patches = self._tracer, self._tracer.patches
        patches.wrap(torch.Tensor, "backward", self._backward)
        patches.wrap(torch, "compile", self._compile)
        patches.wrap(DataLoader, "__iter__", self._began_pass)
        patches.on_undo(register_optimizer_step_pre_hook(self._before_update).remove)
        patches.wrap(torch.amp.GradScaler, "scale", self._scale)
        patches.wrap(pytorch_hooks, "call_model", self._call)
        tracer.after_step.append(self._after_step)

    def _backward(self, real: Any, loss: Any, /, *arguments: Any, **options: Any) -> Any:
        if self._tracer.in_script_thread() and not self._tracer.inside_fit:
            with self._recorder.recording():
                kept, self._unscaled = loss if self._unscaled is None else self._unscaled, None
                if kept.numel() == 1:
                    self._recorder.add_loss(self._found.steps + 1, kept.detach().clone())
                self._recorder.trained_weights = self._weights
        return real(loss, *arguments, **options)

    def _scale(self, real: Any, scaler: Any, outputs: Any) -> Any:
        self._unscaled = outputs.detach() if torch.is_tensor(outputs) else None
        return real(scaler, outputs)

    def _compile(self, real: Any, *arguments: Any, **options: Any) -> Any:
        self._compiled = True
        return real(*arguments, **options)

    def _began_pass(self, real: Any, loader: Any) -> Any:
        self._reseed(loader.generator)
        if loader.num_workers:
            self._loaders.add((loader.num_workers, loader.persistent_workers))
            self._found.draws["loader workers"] = str(sorted(self._loaders))
        return real(loader)

    def _before_update(self, optimizer: Any, *_: Any) -> None:
        if self._tracer.inside_fit:
            return
        self._latest, self._recorder.trained_weights = optimizer, self._weights
        if not any(known() is optimizer for known in self._optimizers):
            self._optimizers = [*self._optimizers[1 - _MOST_OPTIMIZERS :], weakref.ref(optimizer)]
            with self._recorder.recording():
                self._round(self._weights())

    def _call(self, real: Any, call: Any, module: Any, /, *inputs: Any, **options: Any) -> Any:
        self._reseed()
        if module not in self._names:
            self._new_model(module)
        result = real(call, module, *inputs, **options)
        self._after_call(module, (inputs, options), result)
        return result

    def _new_model(self, module: Any) -> None:
        self._names[module] = "a model"
        with self._recorder.recording():
            model = getattr(module, "_orig_mod", module)
            weights = list(model.parameters())
            self._names[module] = f"a model of {len(weights)} tensors"
            self._round(weights)
            self._recorder.note_type(weights[0].dtype)
            if not self._found.layers:
                leaves = (each for each in model.modules() if not any(each.children()))
                self._found.layers = sorted(map(_layer_name, leaves))

    def _after_call(self, module: Any, given: Any, result: Any) -> None:
        recorder = self._recorder
        with recorder.recording():
            learns = torch.is_grad_enabled() and module.training
            inputs = [each for each in samples.arrays_with_rows(given) if torch.is_tensor(each)]
            # Whether rows of tokens repeat depends on their padding.
            batch = next((each for each in inputs if each.is_floating_point()), None)
            if learns and batch is not None:
                recorder.add_input(batch)
            if not (learns and self._found.steps):
                mode = "training" if module.training else "evaluation"
                recorder.add_output(f"{self._names[module]} in {mode}", result)
            if self._found.steps < 2 and inputs:
                self._note_precision(inputs[0].device.type)
                self._row_shapes = sorted({tuple(each.shape[1:]) for each in inputs})

    def _note_precision(self, device: str) -> None:
        if torch.is_autocast_enabled(device):
            self._recorder.note_type(torch.get_autocast_dtype(device))
        has_convolutions = any("Conv" in name for name in self._found.layers)
        if device == "cuda" and (
            has_convolutions or torch.get_float32_matmul_precision() != "highest"
        ):
            self._recorder.note_type("tf32")

    def _after_step(self, number: int) -> None:
        recorder, kind = self._recorder, self._tracer.step_kind
        if kind == StepKind.CALL or recorder.trained_weights != self._weights:
            return
        with recorder.recording():
            if kind != self._kind:
                # What were counted as steps are the backward passes of the first update.
                recorder.losses = {1: [x for each in recorder.losses.values() for x in each]}
                recorder.weights, self._found.shapes, self._kind = {}, [], kind
            if recorder.stepped(number):
                self._note_optimizers(number)
            if number <= 2:
                self._note_draws()

    def _weights(self) -> list[Any]:
        groups = [group for each in self._live_optimizers() for group in each.param_groups]
        weights = [weight for group in groups for weight in group["params"]]
        return weights or [w for model in self._names for w in model.parameters()]

    def _live_optimizers(self) -> list[Any]:
        return [each for known in self._optimizers if (each := known()) is not None]

    def _note_optimizers(self, step: int) -> None:
        groups = [group for each in self._live_optimizers() for group in each.param_groups]
        for name in {name for group in groups for name in group}.difference(_IMPLEMENTATION):
            values = (group.get(name) for group in groups)
            shown = (
                f"{float(v):.6g}" if isinstance(v, (float, torch.Tensor)) else v for v in values
            )
            words = "learning rate" if name == "lr" else f"optimiser's {name}"
            text = ", ".join(dict.fromkeys(map(str, shown)))
            self._found.settings[f"the {words} of step {step}"] = text

    def _note_draws(self) -> None:
        """Dropout fills its mask in the order of memory, and compiled code draws its own."""
        states = [torch.get_rng_state()]
        states += [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
        earlier, self._random_state = self._random_state, states
        if not all(map(torch.equal, earlier, states)):
            last = any(w.ndim > 3 and not w.is_contiguous() for w in self._weights())
            self._found.draws |= {"memory layout": str(last), "compiling": str(self._compiled)}
            self._found.draws["padding"] = str(self._row_shapes)

    def _reseed(self, generator: Any = None) -> None:
        """Until the first step, since Lightning restores the generators after its sanity check."""
        if (seed := self._recorder.variation.get("seed")) and self._kind == StepKind.CALL:
            seed = seed * 1000 + next(self._reseeds)
            random.seed(seed)
            torch.manual_seed(seed)
            if numpy := sys.modules.get("numpy"):
                numpy.random.seed(seed)
            if generator is not None:
                generator.manual_seed(seed)

    def _round(self, weights: Iterable[Any]) -> None:
        if not (error := self._recorder.variation.get("rounding")):
            return
        generator = torch.Generator().manual_seed(len(self._rounded))
        for weight in weights:
            if id(weight) not in self._rounded and weight.is_floating_point():
                self._rounded.add(id(weight))
                noise = torch.randn(weight.shape, generator=generator, device="cpu")
                weight.data.copy_(weight.data * (1 + error * noise.to(weight.device)))


def _layer_name(layer: Any) -> str:
    name = type(layer).__name__
    return f"{name}({layer.p})" if "Dropout" in name and hasattr(layer, "p") else name


def attach(recorder: ResultRecorder) -> None:
    PyTorchResults(recorder).attach()
