"""Gathers the evidence about a model or a script on this machine."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from benchsuite.flows.doctor import examine
from benchsuite.flows.run import inspect_machine, inspect_with_model
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.explain import remedies
from benchsuite_registry.analysis.explain.explanation import (
    Explanation,
    model_context,
    script_context,
)
from benchsuite_registry.analysis.explain.timeline import timeline_of
from benchsuite_registry.analysis.roofline import roofline_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.precisions import cpu_precisions
from benchsuite_runner.manager.discovery import Frameworks
from benchsuite_runner.manager.plan import Machine, plan_cases
from benchsuite_runner.manager.profiler import ModelProfiler, script_source, watch_script
from benchsuite_runner.manager.user_model import frameworks_imported
from benchsuite_runner.options import Request, choose
from benchsuite_runner.schema.case import CaseKey
from benchsuite_runner.schema.evidence import ModelProfile
from benchsuite_runner.suite.workloads import WORKLOADS

Progress = Callable[[str], None]


def one_subject(
    request: Request, scratch: Path
) -> tuple[Machine, list[CaseKey], ModelProfile | None]:
    """One model in one framework, as a case on each device, the accelerator first."""
    if len(request.workloads) + bool(request.model) != 1:
        raise InputError("name one model: --workload W, or --model FILE.py:factory")
    if request.workloads and WORKLOADS[request.workloads[0]].network is None:
        raise InputError(f"{request.workloads[0]} has no network; `benchsuite run` measures it")
    machine, seen = inspect_with_model(request, scratch)
    # PyTorch, where both are installed and neither is named.
    first = dict(list(machine.frameworks.installed.items())[:1])
    machine = dataclasses.replace(machine, frameworks=Frameworks(first, machine.frameworks.missing))
    by_device = {key.device: key for key in reversed(plan_cases(request, machine))}
    return machine, sorted(by_device.values(), key=lambda key: key.device == "cpu"), seen


def explain_model(
    request: Request, try_remedies: bool, reader: Reader, scratch: Path, progress: Progress
) -> Explanation:
    machine, keys, _ = one_subject(request, scratch)
    student, surveys = ModelProfiler(machine, scratch, request.timeout_seconds), []
    for key in keys:
        progress(
            f"Timing {key.workload} in {key.framework} on {key.device}, at several batch sizes."
        )
        surveys.append(student.survey(key))
    setup = examine(dataclasses.replace(machine, own=None), request, reader, scratch, progress)
    probes = [probe.best for probe in setup.probes]
    context, *others = (
        model_context(s, roofline_of(probes, s.framework, s.device)) for s in surveys
    )
    explanation = Explanation(keys[0].workload, context, diagnose(setup), others)
    if try_remedies and context.parts:
        cards, hardware = machine.accelerators(keys[0]), machine.fingerprint
        precisions = cards[0].precisions if cards else cpu_precisions(hardware.cpu)
        chosen = remedies.remedies_for(
            context.survey, context.parts.bound, precisions, hardware.default_threads
        )
        if chosen:
            seconds, explanation.untried = student.trials(
                keys[0], remedies.trials_of(chosen), progress
            )
            tried = remedies.judged(chosen, seconds, context.survey.batch_size)
            context.tried = {one.remedy.code: one for one in tried}
    return explanation


def explain_script(
    script: Path,
    arguments: Sequence[str],
    seconds: float,
    request: Request,
    reader: Reader,
    scratch: Path,
    progress: Progress,
) -> Explanation:
    likely = [*request.frameworks, *frameworks_imported(script_source(script)), "torch"][0]
    progress(
        f"Running {script} as it is: whatever it writes, downloads or overwrites will really "
        f"happen. It is stopped after two epochs, or about {seconds:g} s."
    )
    watch = watch_script(script, arguments, likely, seconds, scratch)
    if (timeline := timeline_of(watch)) is None:
        raise InputError(
            f"{script} made {len(watch.steps)} steps, too few to judge. A step is one of "
            "an optimiser, "
            "a batch of Keras's fit, or a call of a model, in the script's own process"
        )
    framework = choose("framework", watch.framework or likely, ("torch", "tensorflow"))
    request = dataclasses.replace(request, frameworks=(framework,))
    setup = examine(
        inspect_machine(request.frameworks, scratch), request, reader, scratch, progress
    )
    roofline = roofline_of([probe.best for probe in setup.probes], framework, watch.device)
    return Explanation(script.name, script_context(watch, timeline, roofline), diagnose(setup))
