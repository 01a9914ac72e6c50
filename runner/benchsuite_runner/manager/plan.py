"""Turns a request into cases, given what this machine has."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.precisions import cpu_precisions
from benchsuite_runner.manager.advice import gpu_advice
from benchsuite_runner.manager.discovery import TITLES, Accelerator, Frameworks
from benchsuite_runner.options import Request
from benchsuite_runner.schema.base import Device, Framework, Precision, Variant
from benchsuite_runner.schema.bundle import MAX_CASES
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.fingerprint import Fingerprint
from benchsuite_runner.suite import recipes
from benchsuite_runner.suite.digests import workload_digest
from benchsuite_runner.suite.memory import fitting_batch_sizes
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.workloads import WORKLOADS, Workload

_CPU_REPLICAS = 2
_ASSUMED_GPU_MIB = 4096
_TORCH_ONLY = ("ipex", "data-parallel")


@dataclass(frozen=True)
class Machine:
    fingerprint: Fingerprint
    frameworks: Frameworks
    # The user's own model, when they have named one.
    own: Workload | None = None

    def workload(self, name: str) -> Workload:
        return self.own if self.own and self.own.name == name else WORKLOADS[name]

    def digest(self, key: CaseKey) -> str | None:
        if self.own and self.own.name == key.workload:
            return str(self.own.options["digest"])
        return workload_digest(key.workload, key.variant, key.framework, key.device)

    def accelerators(self, key: CaseKey) -> list[Accelerator]:
        """The case's first device, then the others of the same model."""
        installed = self.frameworks.installed.get(key.framework) if key.framework else None
        found = [a for a in installed.accelerators if a.kind == key.device] if installed else []
        first = [a for a in found if a.index == key.device_index]
        return first and first + [a for a in found if a.name == first[0].name and a != first[0]]

    def gpu_model(self, key: CaseKey) -> str | None:
        if key.device == "cpu" or not (devices := self.accelerators(key)):
            return None
        lone = self.fingerprint.gpus[0].model if len(self.fingerprint.gpus) == 1 else None
        return lone or devices[0].name

    def accelerator_bytes(self, key: CaseKey) -> float:
        """The memory of the case's accelerator, or 0 on the CPU."""
        if key.device == "cpu":
            return 0
        hardware, model = self.fingerprint, self.gpu_model(key)
        if hardware.cpu.vendor == "Apple":
            # The GPU shares the machine's memory with everything else.
            return (hardware.memory_gib or 0) * 2**30 / 2 or _ASSUMED_GPU_MIB * 2**20
        # The fingerprint comes first, so that both frameworks get the same sizes.
        known = [gpu.memory_mib for gpu in hardware.gpus if gpu.model == model]
        known += [device.memory_mib for device in self.accelerators(key)]
        return next(filter(None, known), _ASSUMED_GPU_MIB) * 2**20

    def obstacle(self, key: CaseKey) -> str | None:
        """Why the case cannot run here, if it cannot."""
        assert key.framework and key.device and key.variant
        devices, title = self.accelerators(key), TITLES[key.framework]
        if key.device != "cpu" and not devices:
            return f"{title} cannot use {key.device}:{key.device_index} here"
        if recipes.recipe(key.variant, key.framework, key.device) is None:
            if key.variant == "data-parallel" and key.framework == "torch":
                return f"DataParallel does nothing on {key.device}; use the variant distributed"
            return f"{title} has no variant {key.variant} on {key.device}"
        if key.variant == "compiled" and devices and not devices[0].xla:
            return f"{title}'s compiler, XLA, does not work on this GPU"
        libraries = self.frameworks.installed[key.framework].software.libraries
        if key.variant == "ipex" and "ipex" not in libraries:
            return "Intel Extension for PyTorch is not installed; the ipex image has it"
        if key.variant in recipes.SEVERAL_DEVICES:
            if key.device_count < 2:
                return "it needs two GPUs of one model"
            if (key.batch_size or 0) < key.device_count:
                return f"a batch of {key.batch_size} cannot be shared by {key.device_count} devices"
        native = devices[0].precisions if devices else cpu_precisions(self.fingerprint.cpu)
        if key.precision not in native:
            return f"this {key.device} device has no native {key.precision}"
        return None


def plan_cases(request: Request, machine: Machine) -> list[CaseKey]:
    """What the profile adds and cannot run is left out; what the user named stays, to fail."""
    check_frameworks(request, machine.frameworks)
    devices = chosen_devices(request, machine)
    profile = PROFILES[request.profile]
    keys: list[CaseKey] = []
    if machine.own:
        request = dataclasses.replace(request, workloads=(*request.workloads, machine.own.name))
    for name in request.workloads or profile.frameworks:
        frameworks = [
            framework
            for framework in machine.frameworks.installed
            if request.workloads or request.frameworks or framework in profile.frameworks[name]
        ]
        found = [
            key
            for framework, (device, index) in itertools.product(frameworks, devices)
            for key in _combinations(
                request, machine, machine.workload(name), framework, device, index
            )
        ]
        if request.workloads and not found:
            raise InputError(_why_nothing(machine.workload(name), devices))
        keys += found
        if len(keys) > MAX_CASES:
            raise InputError(f"these choices make more than {MAX_CASES:,} cases; name fewer")
    if not keys:
        raise InputError("these choices leave nothing to measure; see `benchsuite workloads`")
    return keys


def check_frameworks(request: Request, frameworks: Frameworks) -> None:
    absent = [frameworks.missing[name] for name in request.frameworks if name in frameworks.missing]
    if absent:
        raise InputError(". ".join(absent))
    if not frameworks.installed:
        raise InputError("a run needs a framework. " + ". ".join(frameworks.missing.values()))


def chosen_devices(request: Request, machine: Machine) -> list[tuple[Device, int]]:
    installed = machine.frameworks.installed.values()
    present = list(dict.fromkeys((a.kind, a.index) for f in installed for a in f.accelerators))
    if not request.devices:
        return [*present[:1], ("cpu", 0)]
    chosen: list[tuple[Device, int]] = []
    for kind, index in request.devices:
        matching = [d for d in [("cpu", 0), *present] if d[0] == kind and index in (None, d[1])]
        if not matching:
            name = kind if index is None else f"{kind}:{index}"
            usable = ", ".join(["cpu", *(f"{kind}:{index}" for kind, index in present)])
            advice = gpu_advice(machine.fingerprint, machine.frameworks)
            message = f"there is no usable {name} device here; choose from {usable}."
            raise InputError(" ".join([message, *advice]))
        chosen.append((kind, matching[0][1]))
    return list(dict.fromkeys(chosen))


def _combinations(
    request: Request,
    machine: Machine,
    workload: Workload,
    framework: Framework,
    device: Device,
    index: int,
) -> Iterator[CaseKey]:
    if workload.runs_on not in ("any", "cpu" if device == "cpu" else "accelerator"):
        return
    if workload.options.get("framework", framework) != framework:
        return
    everything = PROFILES[request.profile].everything
    variants: Sequence[Any] = request.variants or (get_args(Variant) if everything else ["stock"])
    in_ipex_image = ":ipex" in (machine.fingerprint.software.image or "")
    if in_ipex_image and not request.variants and request.profile == "standard":
        variants = ["stock", "tuned", "ipex"]
    precisions: Sequence[Any] = request.precisions or (
        get_args(Precision) if everything else ["fp32"]
    )
    base = CaseKey(
        workload=workload.name,
        framework=framework,
        device=device,
        device_index=index,
        threads=request.threads or machine.fingerprint.default_threads,
    )
    if device != "cpu" and not request.devices and not machine.accelerators(base):
        return
    for variant, precision in itertools.product(variants, precisions):
        if variant not in recipes.variants_of(workload):
            continue
        if precision != "fp32" and not recipes.has_precisions(workload):
            continue
        count = 1
        if variant in recipes.SEVERAL_DEVICES:
            if device == "cpu" and not request.variants:
                continue
            count = _CPU_REPLICAS if device == "cpu" else len(machine.accelerators(base)) or 1
        left_to_torch = "torch" in machine.frameworks.installed and not request.frameworks
        if variant in _TORCH_ONLY and framework != "torch" and left_to_torch:
            continue
        for size in _batch_sizes(request, workload, machine.accelerator_bytes(base), count):
            changes = {"variant": variant, "precision": precision, "batch_size": size}
            key = base.model_copy(update={**changes, "device_count": count})
            named = (request.variants or variant == "stock") and (
                request.precisions or precision == "fp32"
            )
            if named or not machine.obstacle(key):
                yield key


def _batch_sizes(
    request: Request, workload: Workload, accelerator_bytes: float, device_count: int
) -> Sequence[int | None]:
    if not workload.batch_sizes:
        return [None]
    if request.batch_sizes:
        return request.batch_sizes
    sizes = set(workload.batch_sizes)
    fitting = fitting_batch_sizes(workload, accelerator_bytes) if accelerator_bytes else []
    if PROFILES[request.profile].everything:
        sizes.update(workload.full_batch_sizes, fitting)
    sizes.update(fitting[-1:])
    # Several devices run at an equal global batch, and at an equal batch for each device.
    return sorted(sizes | {size * device_count for size in sizes})


def _why_nothing(workload: Workload, devices: list[tuple[Device, int]]) -> str:
    kinds = {"cpu" if kind == "cpu" else "accelerator" for kind, _ in devices}
    if workload.runs_on not in {"any", *kinds}:
        where = "the CPU" if workload.runs_on == "cpu" else "a GPU"
        return f"{workload.name} runs only on {where}, and this run uses none; leave it out"
    precisions = "" if recipes.has_precisions(workload) else ", in fp32 only"
    variants = ", ".join(recipes.variants_of(workload))
    return f"{workload.name} has only the variants {variants}{precisions}; choose among those"
