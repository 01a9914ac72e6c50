"""Turns a run's options into cases, given what this machine has."""

import itertools
from collections.abc import Iterator, Sequence
from typing import get_args

from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.advice import gpu_advice
from benchsuite_runner.manager.discovery import Frameworks
from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase
from benchsuite_runner.options import RunOptions, parse_device
from benchsuite_runner.protocol import Framework, Precision, Variant
from benchsuite_runner.schema.bundle import MAX_CASES
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.suite import recipes
from benchsuite_runner.suite.memory import fitting_batch_sizes
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.workloads import Workload

_CPU_REPLICAS = 2
_TORCH_ONLY = ("ipex", "data-parallel")


def plan_cases(options: RunOptions, machine: LocalMachine) -> list[PlannedCase]:
    """A case that cannot run is left out, unless the user named it: then it is unsupported."""
    check_frameworks(options.frameworks, machine.frameworks)
    devices, profile = _devices(options, machine), PROFILES[options.profile]
    named = [*options.workloads, *([machine.user_model.name] if machine.user_model else [])]
    threads = options.threads or machine.fingerprint.default_threads
    cases: list[PlannedCase] = []
    for name in named or profile.frameworks:
        workload = machine.workload(name)
        found: list[PlannedCase] = []
        for framework, (device, index) in itertools.product(machine.frameworks.installed, devices):
            in_profile = named or options.frameworks or framework in profile.frameworks[name]
            runs_here = workload.runs_on in ("any", "cpu" if device == "cpu" else "accelerator")
            if in_profile and runs_here and workload.options.get("framework") in (None, framework):
                where = {"framework": framework, "device": device, "device_index": index}
                base = CaseKey.model_validate({"workload": name, "threads": threads, **where})
                found += _combinations(options, machine, workload, base)
        if named and not found:
            raise InputError(_why_no_cases(workload, devices))
        cases += found
        if len(cases) > MAX_CASES:
            raise InputError(f"these choices make more than {MAX_CASES:,} cases; name fewer")
    if not cases:
        raise InputError("these choices leave nothing to measure; see `benchsuite workloads`")
    return cases


def check_frameworks(wanted: Sequence[Framework], frameworks: Frameworks) -> None:
    if absent := [frameworks.missing[name] for name in wanted if name in frameworks.missing]:
        raise InputError(". ".join(absent))
    if not frameworks.installed:
        raise InputError("a run needs a framework. " + ". ".join(frameworks.missing.values()))


def _devices(options: RunOptions, machine: LocalMachine) -> list[tuple[str, int]]:
    installed = machine.frameworks.installed.values()
    present = list(dict.fromkeys((a.kind, a.index) for f in installed for a in f.accelerators))
    chosen = []
    for name in options.devices:
        kind, index = parse_device(name)
        matching = [d for d in [("cpu", 0), *present] if d[0] == kind and index in (None, d[1])]
        if not matching:
            usable = ", ".join(["cpu", *(f"{kind}:{index}" for kind, index in present)])
            message = f"there is no usable {name} device here; choose from {usable}."
            advice = gpu_advice(machine.fingerprint, machine.frameworks)
            raise InputError(" ".join([message, *advice]))
        chosen.append(matching[0])
    return list(dict.fromkeys(chosen)) or [*present[:1], ("cpu", 0)]


def _combinations(
    options: RunOptions, machine: LocalMachine, workload: Workload, base: CaseKey
) -> Iterator[PlannedCase]:
    """`base` in each variant, precision and batch size."""
    on_cpu, accelerators = base.device == "cpu", machine.accelerators(base)
    if not (on_cpu or accelerators or options.devices):
        return
    everything = PROFILES[options.profile].everything
    variants = options.variants or (get_args(Variant) if everything else ["stock"])
    if machine.fingerprint.in_ipex_image and not options.variants and options.profile == "standard":
        variants = ["stock", "tuned", "ipex"]
    precisions = options.precisions or (get_args(Precision) if everything else ["fp32"])
    torch_runs_too = "torch" in machine.frameworks.installed and not options.frameworks
    for variant, precision in itertools.product(variants, precisions):
        replicated = variant in recipes.SEVERAL_DEVICES
        if (
            variant not in recipes.variants_of(workload)
            or (precision != "fp32" and not workload.has_precisions)
            or (replicated and on_cpu and not options.variants)
            or (variant in _TORCH_ONLY and base.framework != "torch" and torch_runs_too)
        ):
            continue
        count = (_CPU_REPLICAS if on_cpu else len(accelerators) or 1) if replicated else 1
        variant_named = options.variants or variant == "stock"
        is_named = variant_named and (options.precisions or precision == "fp32")
        for size in _batch_sizes(options, workload, machine.accelerator_bytes(base), count):
            changes = {"variant": variant, "precision": precision, "batch_size": size}
            case = machine.resolve(base.model_copy(update={**changes, "device_count": count}))
            if is_named or not case.obstacle:
                yield case


def _batch_sizes(
    options: RunOptions, workload: Workload, accelerator_bytes: float, device_count: int
) -> Sequence[int | None]:
    if not workload.batch_sizes:
        return [None]
    if options.batch_sizes:
        return options.batch_sizes
    fitting = fitting_batch_sizes(workload, accelerator_bytes) if accelerator_bytes else []
    sizes = {*workload.batch_sizes, *fitting[-1:]}
    if PROFILES[options.profile].everything:
        sizes.update(workload.full_batch_sizes, fitting)
    # Several devices run at an equal global batch, and at an equal batch for each device.
    return sorted(sizes | {size * device_count for size in sizes})


def _why_no_cases(workload: Workload, devices: list[tuple[str, int]]) -> str:
    kinds = {"cpu" if kind == "cpu" else "accelerator" for kind, _ in devices}
    if workload.runs_on not in {"any", *kinds}:
        where = "the CPU" if workload.runs_on == "cpu" else "a GPU"
        return f"{workload.name} runs only on {where}, and this run uses none; leave it out"
    precisions = "" if workload.has_precisions else ", in fp32 only"
    variants = ", ".join(recipes.variants_of(workload))
    return f"{workload.name} has only the variants {variants}{precisions}; choose among those"
