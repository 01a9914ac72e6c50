"""Why a GPU has no arithmetic to do, from the mean step of a profiler's trace."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis.diagnosis.candidate import (
    NOTICEABLE,
    Candidate,
    Precedence,
    busiest_line,
    fraction_of,
)
from benchsuite_registry.analysis.diagnosis.evidence import StepEvidence
from benchsuite_registry.analysis.diagnosis.groups import Group
from benchsuite_registry.analysis.diagnosis.intervals import Interval
from benchsuite_registry.analysis.diagnosis.rules.slow_code import slow_part
from benchsuite_registry.analysis.formatting import count, duration, figure
from benchsuite_registry.analysis.gpu_trace.gpu_step import GpuStep, HostCause, StepPart
from benchsuite_runner.trace import CallSite

# Workers share the cores and the memory with the training loop, and hand each batch over. In a
# pair of traces of one job, with no workers and with four, launches took a quarter longer.
_SLOWED_BY_WORKERS, _MOST_OF_THE_LOADER = 0.25, 1 / 3
# What a fix is assumed to remove: a fused step still launches, and 16 bits halve the gradients.
_OF_THE_OPTIMIZER, _OF_THE_EXCHANGE, _OF_THE_UPLOAD = 0.8, 0.5, 0.8
# These savings are net of what a fix leaves, so they are faults from a smaller share of a step.
_SHARE, _SYNCHRONIZATION_SHARE = 0.1, 0.08
_EXCHANGE_SHARE_ON_CPUS = 0.5
_BURSTS = 1.3
_FUSABLE = ("SGD", "Adam", "AdamW", "Adagrad")
_READS = {
    "item": ".item()",
    "is_nonzero": "a test of a tensor",
    **dict.fromkeys(("to", "copy_"), "a copy to or from the GPU"),
}


def _candidate(
    evidence: StepEvidence,
    parts: Sequence[StepPart],
    saved: float,
    code: str,
    title: str,
    seen: str,
    fix: str,
) -> Candidate:
    """`saved` is in seconds a step."""
    intervals = evidence.intervals_of_parts(parts)
    fraction = fraction_of(intervals, saved * evidence.steady_steps)
    return Candidate(code, title, seen, fix, _site(parts), intervals, fraction, least_share=_SHARE)


def _site(parts: Sequence[StepPart]) -> CallSite | None:
    seconds = Counter[CallSite]()
    for part in parts:
        if part.stack and part.stack[0].is_user:
            seconds[part.stack[0].site] += round(part.seconds * 1e9)
    return next((site for site, _ in seconds.most_common(1)), None)


def _seconds(parts: Sequence[StepPart]) -> float:
    return sum(part.seconds for part in parts)


def _costs(gpu: GpuStep, cause: HostCause) -> str:
    whole, lost = gpu.host_seconds.get(cause, 0), gpu.lost_to(cause)
    takes = f"takes {duration(whole)} a step ({whole / gpu.seconds:.0%})"
    if not gpu.on_gpu:
        return f"{takes}."
    return f"{takes}, and for {duration(min(lost, whole))} of that the GPU has nothing to compute."


def _main_name(parts: Sequence[StepPart]) -> str:
    seconds = Counter[str]()
    for part in parts:
        seconds[part.name] += round(part.seconds * 1e9)
    name, took = next(iter(seconds.most_common(1)), ("", 0))
    return f" Most of it is in {name}." if name and took > seconds.total() / 2 else ""


def loader_saving(gpu: GpuStep) -> float:
    """The seconds a step that enough workers would save."""
    lost = gpu.lost_to("loader")
    if gpu.loader_has_workers or not gpu.on_gpu:
        return lost
    loading = gpu.host_seconds.get("loader", 0)
    slower = min(_SLOWED_BY_WORKERS * gpu.launching_seconds, _MOST_OF_THE_LOADER * loading)
    hidden = max(gpu.seconds_in("arithmetic") - gpu.launching_seconds, 0)
    return max(lost - max(slower - hidden, 0), 0)


def with_loader_saving(evidence: StepEvidence, candidate: Candidate) -> Candidate:
    """Workers do not give back all the time that the GPU waits for a loader."""
    gpu = evidence.gpu
    if not (gpu and candidate.code == "slow-loader" and gpu.lost_to("loader")):
        return candidate
    share = loader_saving(gpu) / gpu.lost_to("loader")
    return dataclasses.replace(candidate, fraction=candidate.fraction * share)


def host_work(evidence: StepEvidence) -> Iterator[Candidate]:
    """The slow code of a trace. A watched script's samples show it over the whole run."""
    gpu = evidence.gpu
    assert gpu
    causes: tuple[HostCause, ...] = ("loader", "preprocessing", "checkpoints", "logging", "other")
    for cause in (cause for cause in causes if gpu.caused_by(cause)):
        parts = gpu.caused_by(cause)
        intervals = evidence.intervals_of_parts(parts)
        found = slow_part(evidence, Group(intervals[0].activity, False, intervals))
        changes = _described(gpu, cause, found, intervals)
        yield dataclasses.replace(changes, intervals=intervals, precedence=Precedence.SLOW_CODE)


def _described(
    gpu: GpuStep, cause: HostCause, found: Candidate, intervals: Sequence[Interval]
) -> Candidate:
    code, title, fix = found.code, found.title, found.fix
    seen = f"It {_costs(gpu, cause)}{_main_name(gpu.caused_by(cause))}"
    if cause == "loader":
        title, seen, fix = "Waiting for data", *_loader_text(gpu)
    elif cause == "preprocessing":
        code, title = "slow-preprocessing", "Preprocessing on the host"
        fix = (
            "Prepare the next input while the model runs, in a DataLoader with workers; or "
            "prepare the inputs once and store them, or do this work on the GPU."
        )
    elif cause == "other" and not any(interval.site for interval in intervals):
        title = "The script's other work on the host"
        fix = "Do it less often, or in a worker."
        if not gpu.has_stacks:
            fix += " To see its function, record with ProfilerActivity.CPU and with_stack=True."
    share = NOTICEABLE if cause == "other" else _SHARE
    return Candidate(code, title, seen, fix, found.site, least_share=share)


def _loader_text(gpu: GpuStep) -> tuple[str, str]:
    seen = f"The loader {_costs(gpu, 'loader')}"
    usual = sorted(gpu.step_times)[gpu.steps // 2]
    if gpu.seconds > _BURSTS * usual:
        seen += f" It comes in bursts: the median step takes only {duration(usual)}."
    if gpu.loader_has_workers:
        more = figure(gpu.seconds / (gpu.seconds - gpu.lost_to("loader")))
        return seen, (
            f"The workers cannot keep up: they must deliver {more} times as much. Raise "
            "num_workers if there are spare cores, or make a sample cheaper: store it decoded "
            "and resized, or augment on the GPU."
        )
    if loader_saving(gpu) < 0.95 * gpu.lost_to("loader"):
        seen += " Workers would not save all of it, since they slow the training loop a little."
    needed = gpu.host_seconds.get("loader", 0) / (gpu.seconds - loader_saving(gpu))
    return seen, (
        f"Load in the background: DataLoader(num_workers={max(math.ceil(1.5 * needed), 4)}, "
        "persistent_workers=True, pin_memory=True), with a core for each worker."
    )


def launch_bound(evidence: StepEvidence) -> Candidate | None:
    if not ((gpu := evidence.gpu) and gpu.on_gpu and (parts := gpu.caused_by("launches"))):
        return None
    lost, each = _seconds(parts), gpu.launching_seconds / max(gpu.launches, 1)
    recording = gpu.profiler_idle_seconds * lost / gpu.lost_to("launches", "optimizer")
    found = _candidate(
        evidence,
        parts,
        lost - recording,
        "launch-bound",
        "The host launches kernels more slowly than the GPU runs them",
        f"A step has {gpu.launches:,.0f} launches. The host needs "
        f"{duration(each)} for each, and the median kernel runs for "
        f"{duration(gpu.median_kernel_seconds)}. The GPU waits for {duration(lost)} a step; about "
        f"{duration(recording)} of that is the profiler's own cost, and is not counted.",
        'Use a larger batch, or torch.compile(model, mode="reduce-overhead"), which replays the '
        "launches as a CUDA graph. A faster GPU will not help.",
    )
    site = found.site or busiest_line(i for i in evidence.model if i.activity == "forward")
    return dataclasses.replace(
        found, site=site, least_share=NOTICEABLE, precedence=Precedence.REMAINDER
    )


def slow_optimizer(evidence: StepEvidence) -> Candidate | None:
    if not ((gpu := evidence.gpu) and gpu.on_gpu and (parts := gpu.caused_by("optimizer"))):
        return None
    kept = 1 - gpu.profiler_idle_seconds / gpu.lost_to("launches", "optimizer")
    fix = (
        "Make its step cheaper: use its fused or foreach version, do its costly part (such as a "
        "preconditioner's update) less often, or divide it among the ranks."
    )
    if gpu.optimizer in _FUSABLE:
        fix = f"Use torch.optim.{gpu.optimizer}(..., fused=True), and zero_grad(set_to_none=True)."
    found = _candidate(
        evidence,
        parts,
        _OF_THE_OPTIMIZER * kept * _seconds(parts),
        "slow-optimizer",
        f"The optimiser's step is slow ({gpu.optimizer})" if gpu.optimizer else "The optimiser",
        f"On the host it {_costs(gpu, 'optimizer')}",
        fix,
    )
    site = found.site or busiest_line(i for i in evidence.model if i.activity == "optimizer")
    return dataclasses.replace(found, site=site)


def device_synchronization(evidence: StepEvidence) -> Candidate | None:
    """Waiting costs nothing by itself. It costs the launches that could have overlapped it."""
    if not ((gpu := evidence.gpu) and gpu.waits):
        return None
    waited, worst = sum(wait.seconds for wait in gpu.waits), gpu.waits[0]
    parts = gpu.caused_by("launches", "optimizer", "other", "synchronization")
    if not (parts and waited):
        return None
    recording = gpu.profiler_idle_seconds * gpu.profiler_seconds / (gpu.launching_seconds or 1)
    kinds = " and ".join(
        f"{count(max(round(wait.calls), 1), 'time')} in "
        f"{_READS.get(wait.operator, wait.operator + '()')} ({duration(wait.seconds)})"
        for wait in gpu.waits[:2]
        if wait.seconds > waited / 10
    )
    found = _candidate(
        evidence,
        parts,
        min(waited, _seconds(parts) - recording),
        "device-sync",
        "The host stops to wait for the GPU",
        f"In a step it waits {kinds or f'for {duration(waited)}'}. It cannot queue work meanwhile, "
        f"so the GPU has nothing to compute for {duration(_seconds(parts))} a step.",
        "Keep values on the device: sum them with .detach(), and call .item(), .cpu() or print "
        "every 50 steps or so. Copy with non_blocking=True, from pinned memory.",
    )
    sampled = (i for i in evidence.steady if i.activity == "device" and i.reading.callee)
    return dataclasses.replace(
        found,
        site=next((frame.site for frame in worst.stack if frame.is_user), None)
        or (busiest_line(sampled) if evidence.is_sampled else None),
        least_share=_SYNCHRONIZATION_SHARE,
        precedence=Precedence.SLOW_CODE,
    )


def exposed_communication(evidence: StepEvidence) -> Candidate | None:
    gpu = evidence.gpu
    parts = [part for part in gpu.parts if part.is_exchange] if gpu else []
    intervals = [i for i in evidence.steady if i.activity == "communication"]
    exposed = _seconds(parts) if gpu else evidence.per_step(intervals)
    step = gpu.seconds if gpu else evidence.step_seconds
    if not (exposed and step and exposed > NOTICEABLE * step):
        return None
    seen = f"For {duration(exposed)} a step ({exposed / step:.0%}), no arithmetic runs beside it."
    if gpu:
        seen = f"Collectives take {duration(max(gpu.collective_seconds, exposed))} a step. {seen}"
    if len(evidence.ranks) < 2:
        seen += " Part of that may be a wait for a slower rank, which only its trace can show."
    found = _candidate(
        evidence,
        parts,
        _OF_THE_EXCHANGE * exposed,
        "exposed-communication",
        "Communication between ranks is not hidden",
        f"{seen} The saving assumes that a fix halves it.",
        "Compute more for each exchange: use a larger batch on each rank, or accumulate gradients "
        "under no_sync(). Or send less, as with DDP's bf16_compress_hook.",
    )
    if not gpu:
        found = dataclasses.replace(found, intervals=intervals, fraction=_OF_THE_EXCHANGE)
    # Ranks on CPUs share them with the exchange, so some of it is always exposed.
    on_cpus = evidence.facts.device == "cpu"
    return dataclasses.replace(
        found,
        site=found.site or busiest_line(intervals),
        severity="info" if on_cpus and exposed < _EXCHANGE_SHARE_ON_CPUS * step else "fault",
        otherwise="info",
        precedence=Precedence.REMAINDER,
    )


def slow_upload(evidence: StepEvidence) -> Candidate | None:
    if not ((gpu := evidence.gpu) and gpu.upload_seconds):
        return None
    parts = [part for part in gpu.parts if part.state == "copy"]
    exposed = min(_seconds(parts), gpu.upload_seconds)
    if exposed < NOTICEABLE / 3 * gpu.seconds:
        return None
    fix = "Copy bytes rather than floats, and convert them on the device. "
    if gpu.pageable_upload_seconds > gpu.upload_seconds / 2:
        source, fix = "pageable", f"Use pin_memory=True and .to(device, non_blocking=True). {fix}"
    else:
        source = "pinned"
    found = _candidate(
        evidence,
        parts,
        _OF_THE_UPLOAD * exposed,
        "slow-upload",
        "Copies to the GPU are not hidden",
        f"They take {duration(exposed)} a step ({exposed / gpu.seconds:.0%}), from {source} "
        "memory, while the GPU computes nothing.",
        f"{fix}A second stream can copy the next batch during the step.",
    )
    site = evidence.sources.find(r"\b(x|inputs?|images?|data|batch)\w*\.(to|cuda)\(")
    return dataclasses.replace(found, site=site, otherwise="info")


def allocation_in_every_step(evidence: StepEvidence) -> Candidate | None:
    if not ((gpu := evidence.gpu) and (parts := gpu.caused_by("allocation"))):
        return None
    return _candidate(
        evidence,
        parts,
        _seconds(parts),
        "device-allocation",
        "Memory is allocated and freed through the driver",
        f"That {_costs(gpu, 'allocation')}",
        "Remove torch.cuda.empty_cache() from the loop. If memory is nearly full or shapes vary, "
        "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. If these were the job's first "
        "steps, record later ones.",
    )
