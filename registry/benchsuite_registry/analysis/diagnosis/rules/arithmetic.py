"""Arithmetic that is not needed, or that stays far below the device's limits."""

import itertools
from collections import Counter

from benchsuite_registry.analysis.diagnosis import advice
from benchsuite_registry.analysis.diagnosis.candidate import (
    Candidate,
    Precedence,
    busiest_line,
    fraction_of,
)
from benchsuite_registry.analysis.diagnosis.evidence import FAIR_SHARE, StepEvidence
from benchsuite_registry.analysis.diagnosis.intervals import seconds_of
from benchsuite_registry.analysis.diagnosis.rules.inference import decodes_with_cache
from benchsuite_registry.analysis.formatting import duration, rate
from benchsuite_runner.trace import CallSite, Stack

_MOSTLY_PADDING, _UNEVEN_LENGTHS = 0.3, 0.55
_TINY_BATCH, _MANY_OPERATORS = 4, 500
_FAR_BELOW_THE_LIMITS = 0.03
_SLOW_LINE_SHARE, _SLOW_LINE_EFFICIENCY = 0.25, 0.1
_SLOW_OPERATOR_FIX = "Compute it less often or once, or find an equivalent with a faster kernel."


def padding(evidence: StepEvidence) -> Candidate | None:
    batches, sources = evidence.facts.padded_batches, evidence.sources
    if not batches or any("pack_padded" in call.name for call in evidence.calls):
        return None
    total = sum(batch.rows * batch.length for batch in batches)
    needed = sum(batch.rows * batch.longest_row for batch in batches) / total
    real = sum(batch.real_tokens for batch in batches) / total
    if 1 - needed >= _MOSTLY_PADDING:
        library = "transformers" if sources.find(r"padding\s*=\s*.max_length") else evidence.library
        waste, fix = 1 - needed, advice.PADDING[library]
    elif 1 - real >= _UNEVEN_LENGTHS:
        waste, fix = 1 - real, "Put sequences of similar length in the same batch."
    else:
        return None
    length, longest = (max(getattr(b, name) for b in batches) for name in ("length", "longest_row"))
    return Candidate(
        "padding",
        "The model mostly computes on padding",
        f"{1 - real:.0%} of the tokens in the first {len(batches)} batches are padding: "
        f"rows are padded to {length:,} tokens, and the longest has {longest:,}. "
        "The saving is estimated from those lengths.",
        fix,
        sources.find(
            r"padding.*max_length|pad_to_max_length|pad_sequences\(",
            r"(?i)\bpad\w*\(|\[(0|pad\w*)\]\s*\*",
            r"(?i)max_?(seq_?)?len",
        ),
        # The forward and backward passes, of evaluation too, grow with the input.
        [i for i in evidence.steady if i.arithmetic and i.activity != "optimizer"],
        waste,
    )


def float_upload(evidence: StepEvidence) -> Candidate | None:
    """Of a model, whose batch is copied and timed apart from its step."""
    each, copying = evidence.step_seconds, evidence.facts.float_upload_seconds
    if not each or copying < each / 4:
        return None
    uploads = [interval for interval in evidence.steady if interval.activity == "device"]
    return Candidate(
        "float-upload",
        "Floats are copied to the device",
        f"Copying them takes {duration(copying)} a step.",
        "Copy bytes from pinned memory, and convert them on the device.",
        None,
        uploads,
        # A byte is a quarter of a float.
        fraction_of(uploads, 0.75 * copying * evidence.steady_steps),
        least_share=0,
    )


def tiny_operations(evidence: StepEvidence) -> Candidate | None:
    """A small model is not a fault. A tiny batch is, a Python loop over the batch, and a batch
    that was measured to cost about as much as a larger one.
    """
    facts, model = evidence.facts, seconds_of(evidence.model)
    if not evidence.has_tiny_operators:
        return None
    operators = len(evidence.counted) or len(evidence.calls)
    in_a_loop = _looping_line(evidence) if operators > _MANY_OPERATORS else None
    tiny_batch = facts.batch_size is not None and facts.batch_size <= _TINY_BATCH
    # Generation with a cache must take one token at a time, whatever the code does.
    is_fault = bool(
        in_a_loop or (tiny_batch and not decodes_with_cache(evidence)) or evidence.sweep
    )
    # Keras's own overhead is for each step, not each operation.
    if not is_fault and (facts.framework != "torch" or model < evidence.steady_seconds / 3):
        return None
    fix = "Do more in each call: a larger batch, or compilation."
    site = evidence.sources.find(r"(?i)batch_?size", r"DataLoader\(") or busiest_line(
        evidence.model
    )
    if in_a_loop:
        site, fix = in_a_loop, "Replace the Python loop with operations on the whole batch."
    batch = f", at batch size {facts.batch_size}" if tiny_batch else ""
    at_least, saved = "" if facts.operators_complete else "over ", 1 - (evidence.efficiency or 0)
    return Candidate(
        "tiny-operations",
        "The operations are too small",
        f"The model takes {duration(evidence.model_seconds)} a step for {at_least}{operators:,} "
        f"operations{batch}. The time goes into starting them, not into their work.",
        f"{fix} A faster GPU will not help, and may lose to the CPU.",
        site,
        evidence.model,
        saved,
        "fault" if is_fault else "note",
        least_share=saved / 3,
        least_seconds=saved * model / 2,
        precedence=Precedence.REMAINDER,
    )


def _looping_line(evidence: StepEvidence) -> CallSite | None:
    """A line of the forward pass whose own operators run far more often than any layer's would."""
    calls = Counter(c.stack for c in evidence.calls if c.stack is not None and c.differentiable)
    if not calls:
        return None
    ((stack, repeats),) = calls.most_common(1)
    stacks, site, facts = evidence.trace.stacks, evidence.readings[stack].site, evidence.facts
    if not site or any(f.module.endswith("container") for f in stacks[stack][-6:]):
        return None
    if _is_in_a_layer(stacks[stack]):
        # A model loops over its own layers. The user's loop repeats all of it.
        repeats = min(
            count
            for other, count in calls.items()
            if evidence.readings[other].site == site and _is_in_a_layer(stacks[other])
        )
    accumulated = facts.batches_per_step
    return site.site if repeats / accumulated >= 32 else None


def _is_in_a_layer(stack: Stack) -> bool:
    """Whether the user's innermost line called one of PyTorch's layers."""
    below = itertools.takewhile(lambda frame: not frame.is_user, reversed(stack))
    return any(frame.module.startswith("torch.nn") for frame in below)


def memory_bandwidth_limit(evidence: StepEvidence) -> Candidate | None:
    least, roofline, each = evidence.least_seconds, evidence.roofline, evidence.model_seconds
    if not (least and roofline and each) or least[0] > least[1] or sum(least) < FAIR_SHARE * each:
        return None
    moved = sum(operation[1] for operation in evidence.counted) / each
    return Candidate(
        "memory-bandwidth-limit",
        "The model is limited by memory bandwidth",
        f"It moves {rate(moved, 'B/s')}, where this device was measured at "
        f"{rate(roofline.bytes_per_second, 'B/s')}. Nothing is wrong.",
        "Move fewer bytes for each sample: a larger batch, smaller weights, or fused operations.",
        None,
        severity="info" if evidence.facts.training and evidence.is_sampled else "note",
    )


def unexplained_slowness(evidence: StepEvidence) -> Candidate | None:
    """An operator with no fast kernel, or one whose work is not counted, such as a sort."""
    # Any operator whose threads wait for a CPU is far below the limits.
    if evidence.has_tiny_operators or evidence.competed_for_cpus:
        return None
    if line := _slow_tensor_line(evidence):
        return line
    efficiency, top = evidence.efficiency, evidence.top_operators()
    if efficiency is None or efficiency > _FAR_BELOW_THE_LIMITS:
        return None
    title, site, saved = "The step is far below the device's limits", None, 1 - efficiency
    fix = "Look for Python, disk or network work in it; `explain --script` names the line."
    if evidence.is_sampled:
        if not top or evidence.facts.framework != "torch":
            return None
        slowest = max((c for c in evidence.calls if c.name == top[0].name), key=lambda c: c.seconds)
        title, fix = f"One slow operator: {slowest.name}", _SLOW_OPERATOR_FIX
        site, saved = evidence.line_of(slowest), fraction_of(evidence.model, top[0].seconds)
    return Candidate(
        "unexplained-slowness",
        title,
        f"The model's arithmetic and memory traffic account for only {efficiency:.1%} of its time.",
        fix,
        site,
        evidence.model,
        saved,
        least_share=1 / 3,
        least_seconds=evidence.steady_seconds * 0.15,
        precedence=Precedence.REMAINDER,
    )


def _slow_tensor_line(evidence: StepEvidence) -> Candidate | None:
    """A line of the user's own operators, not of layers."""
    own = [i for i in evidence.model if i.activity == "forward" if not _is_in_a_layer(i.stack)]
    site, stacks = busiest_line(own), evidence.trace.stacks
    line = [interval for interval in own if interval.line == site]
    calls = [c for c in evidence.calls if c.stack is not None and evidence.line_of(c) == site]
    calls = [call for call in calls if not _is_in_a_layer(stacks[call.stack or 0])]
    each, is_on_host = evidence.per_step(line), evidence.facts.device == "cpu"
    if not (site and calls and each and evidence.roofline and is_on_host):
        return None
    least = sum(evidence.roofline.work([(call.flop, call.bytes_moved, 0) for call in calls]))
    slowest = max(calls, key=lambda call: call.seconds)
    if least > _SLOW_LINE_EFFICIENCY * each or slowest.seconds < each / 3:
        return None
    if evidence.steady_share(seconds_of(line)) < _SLOW_LINE_SHARE:
        return None
    return Candidate(
        "unexplained-slowness",
        f"One slow operator: {slowest.name}",
        f"This line takes {duration(each)} a step. Its memory traffic and matrix products "
        f"account for only {least / each:.1%} of that.",
        _SLOW_OPERATOR_FIX,
        site,
        line,
        least_seconds=_SLOW_LINE_SHARE * evidence.steady_seconds,
        precedence=Precedence.REMAINDER,
    )
