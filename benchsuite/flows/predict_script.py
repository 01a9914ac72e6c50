"""Estimates a watched script, or a saved trace, on other devices."""

import dataclasses
import math
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchsuite.flows.explain_script import failure_message, watch_script
from benchsuite.flows.explain_trace import explanation_of
from benchsuite.flows.predict_request import PredictRequest, check_sizes
from benchsuite.flows.script_request import script_spec
from benchsuite.results import Result
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.explanation import Explanation
from benchsuite_registry.analysis.predict.recorded_answer import (
    RecordedAnswer,
    RecordedPrediction,
    recorded_answer,
)
from benchsuite_registry.analysis.predict.recorded_job import recorded_job
from benchsuite_registry.analysis.scale.device import DeviceModel, usual_device
from benchsuite_registry.catalogue.cpus import cpu_of
from benchsuite_registry.catalogue.names import gpu_of
from benchsuite_registry.reports import recorded_prediction
from benchsuite_registry.reports.spec_sheet import machine_facts
from benchsuite_registry.services.targets import target_named, targets_named
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.options import FLAGS, NAMED_MODEL_OPTIONS, RunOptions
from benchsuite_runner.script_spec import ScriptSpec

_USUAL_DEVICES = ("t4", "l4", "rtx 4060 desktop", "rtx 4090 desktop", "a100", "h100")


@dataclasses.dataclass(frozen=True, repr=False)
class RecordedResult(Result):
    """`host_seconds` is the part of the recorded step that no other device shortens."""

    predictions: Sequence[RecordedPrediction]
    host_seconds: float


@dataclasses.dataclass(frozen=True)
class RecordedSource:
    """A script to watch for `seconds`, or a trace. `recorded_on` names the device that ran it."""

    script: ScriptSpec | None
    trace: Path | None
    seconds: float
    recorded_on: str | None


def recorded_source(
    script: str | Path | None,
    module: str | None,
    arguments: Sequence[str],
    python: str | Path | None,
    trace: str | Path | None,
    seconds: float,
    recorded_on: str | None,
) -> RecordedSource:
    spec = script_spec(script, module, arguments, python)
    if bool(spec) == bool(trace):
        raise InputError("name one job: --script FILE, --trace FILE, --model or --workload")
    if arguments and trace:
        raise InputError(f"put --on before the names of devices, as in --on {arguments[0]!r}")
    return RecordedSource(spec, Path(trace) if trace else None, seconds, recorded_on)


def predict_recorded(
    source: RecordedSource,
    options: RunOptions,
    request: PredictRequest,
    store: Store,
    listener: Listener,
) -> RecordedResult:
    """Every name and option is checked before the script runs."""
    _check(options, request)
    reader = store.reader()
    targets = targets_named(reader, request.on or _USUAL_DEVICES, files=True)
    targets = dataclasses.replace(targets, keeps_order=bool(request.on))
    targets = request.priced(reader, targets)
    named = target_named(reader, source.recorded_on).device if source.recorded_on else None
    explanation, facts = _explanation(source, options, listener)
    evidence, precision = explanation.evidence, next(iter(options.precisions), None)
    if evidence.gpu and precision:
        raise InputError("the recorded kernels show the job's precision; leave --precision out")
    device = named.several(1, named.title) if named else _device_of(explanation)
    job = recorded_job(explanation.name, evidence, device, precision)
    answer = recorded_answer(job, targets, _steps_per_epoch(evidence, options, request, listener))
    document = recorded_prediction.recorded_document(answer, facts)
    document = dataclasses.replace(document, unfolded=request.details)
    return RecordedResult(_json(answer, evidence), document, answer.predictions, job.host_seconds)


def _check(options: RunOptions, request: PredictRequest) -> None:
    for name in ("workloads", "model", "devices", "rounds", *NAMED_MODEL_OPTIONS):
        if getattr(options, name):
            raise InputError(f"a script or a trace is estimated as it is; leave {FLAGS[name]} out")
    if options.batch_sizes and not request.samples:
        raise InputError("a job's batch cannot be changed; with --samples, --batch states its size")
    check_sizes(options, request)


def _explanation(
    source: RecordedSource, options: RunOptions, listener: Listener
) -> tuple[Explanation, dict[str, str]]:
    """With what a saved report says of the recording."""
    facts = {}
    if source.script:
        watching = dataclasses.replace(options, batch_sizes=(), precisions=())
        recording = watch_script(source.script, source.seconds, False, watching, listener)
        explanation = recording.explanation
        facts["Arguments"] = shlex.join(recording.arguments)
    else:
        assert source.trace
        explanation = explanation_of(source.trace, listener)
    evidence = explanation.evidence
    if failure := failure_message(explanation.name, evidence.facts):
        raise BenchsuiteError(failure)
    if evidence.gpu and not evidence.gpu.on_gpu:
        raise InputError(
            f"{explanation.name} has no kernels of a GPU, and so does not show the model's work; "
            "give the script itself to --script"
        )
    if explanation.machine:
        facts |= machine_facts(explanation.machine)
        facts[evidence.facts.framework or ""] = evidence.facts.framework_version
    return explanation, {label: value for label, value in facts.items() if value}


def _device_of(explanation: Explanation) -> DeviceModel:
    machine, gpu = explanation.machine, explanation.evidence.gpu
    kind = explanation.evidence.facts.device
    if machine and kind == "cpu":
        cpu = cpu_of(machine)
        return dataclasses.replace(usual_device(cpu, kind), title=cpu.name if cpu else "The CPU")
    card = next(iter(machine.gpus), None) if machine else None
    name = (gpu and gpu.device_name) or (card and card.model) or None
    spec = gpu_of(name, card.memory_mib if card and card.model == name else None)
    if spec is None and gpu:
        unknown = f"the catalogue lacks its GPU, {name!r}" if name else "it does not name its GPU"
        raise InputError(
            f"cannot estimate {explanation.name}: {unknown}; name that GPU or a like one, as in "
            "--recorded-on a100"
        )
    return dataclasses.replace(usual_device(spec, kind), title=spec.name if spec else name or "GPU")


def _steps_per_epoch(
    evidence: StepEvidence, options: RunOptions, request: PredictRequest, listener: Listener
) -> int | None:
    """With several ranks or accumulated gradients, a step takes several batches."""
    facts = evidence.facts
    loader, batches = facts.main_loader, facts.batches_per_step
    if not request.samples:
        return math.ceil(loader.length / batches) if loader and loader.length else None
    ranks = (evidence.gpu and evidence.gpu.world_size) or len(evidence.ranks) or 1
    if size := next(iter(options.batch_sizes), facts.batch_size):
        return math.ceil(request.samples / (size * batches * ranks))
    listener.notice("Warning: the batch size was not recorded; for an epoch's time, add --batch.")
    return None


def _json(answer: RecordedAnswer, evidence: StepEvidence) -> dict[str, Any]:
    job = answer.job
    return {
        "workload": job.name,
        "framework": evidence.facts.framework,
        "batch_size": evidence.facts.batch_size,
        "steps_per_epoch": answer.steps_per_epoch,
        "memory_bytes": None,
        "recorded_on": job.device.title,
        "step_seconds": job.step_seconds,
        "model_seconds": job.model_seconds,
        "host_seconds": job.host_seconds,
        "answer": recorded_prediction.headline(answer),
        "predictions": [dataclasses.asdict(prediction) for prediction in answer.predictions],
        "no_answer": [each._asdict() for each in answer.targets.no_answer],
        "warnings": recorded_prediction.notes(answer),
    }
