"""Known causes that make the model's own arithmetic slower than it need be."""

import itertools
import statistics
from collections import Counter

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.explain.remedies import Remedy, RemedyResult, paired_result
from benchsuite_registry.analysis.formatting import count, duration, times
from benchsuite_registry.analysis.script import advice
from benchsuite_registry.analysis.script.budget import Budget, claim, claim_seconds, unclaimed
from benchsuite_registry.analysis.script.cost import (
    LEAST_SECONDS,
    NOTICEABLE,
    Cost,
    busiest_line,
    library_of,
)
from benchsuite_registry.analysis.script.intervals import Interval, seconds_of
from benchsuite_registry.analysis.script.loop_rules import is_large
from benchsuite_registry.analysis.script.work import StepWork
from benchsuite_runner.script_trace import CallSite, Stack

_MOSTLY_PADDING, _UNEVEN_LENGTHS = 0.3, 0.55
# Identical trials on a noisy machine differ by up to this much.
_CONFIRMED = 1.6
_EMULATED = 3
_TINY_BATCH = 4
_SLOW_OPERATOR_FIX = "Compute it less often or once, or find an equivalent with a faster kernel."
_MANY_OPERATORS = 2000
_FAR_BELOW_THE_LIMITS = 0.03
# PyTorch splits an operator among threads from 32,768 values.
_PARALLEL_BYTES = 2 * 4 * 32_768
_SLOW_LINE_SHARE, _SLOW_LINE_EFFICIENCY = 0.25, 0.1
FAIR_SHARE = 0.25


def _passes(budget: Budget) -> list[Interval]:
    """The forward and backward passes, of evaluation too. Their time grows with the input."""
    return [i for i in budget.steady if i.arithmetic and i.activity != "optimizer"]


def padding(budget: Budget, work: StepWork) -> Cost | None:
    batches = budget.facts.padded_batches
    if not batches or any("pack_padded" in call.name for call in work.calls):
        return None
    total = sum(batch.rows * batch.length for batch in batches)
    needed = sum(batch.rows * batch.longest_row for batch in batches) / total
    real = sum(batch.real_tokens for batch in batches) / total
    if 1 - needed >= _MOSTLY_PADDING:
        waste, fix = 1 - needed, advice.PADDING[library_of(budget)]
        if budget.sources.find(r"padding\s*=\s*.max_length"):
            fix = advice.PADDING["transformers"]
    elif 1 - real >= _UNEVEN_LENGTHS:
        waste, fix = 1 - real, "Put sequences of similar length in the same batch."
    else:
        return None
    if not is_large(budget, waste * unclaimed(_passes(budget))):
        return None
    length, longest = (max(getattr(b, name) for b in batches) for name in ("length", "longest_row"))
    return Cost(
        "padding",
        "The model mostly computes on padding",
        f"{1 - real:.0%} of the tokens in the first {len(batches)} batches are padding: "
        f"rows are padded to {length:,} tokens, and the longest has {longest:,}. "
        "The saving is estimated from those lengths.",
        fix,
        budget.sources.find(
            r"padding.*max_length|pad_to_max_length|pad_sequences\(",
            r"(?i)\bpad\w*\(|\[(0|pad\w*)\]\s*\*",
            r"(?i)max_?(seq_?)?len",
        ),
        claim(_passes(budget), waste),
    )


def eager_execution(budget: Budget, work: StepWork) -> Cost | None:
    if not budget.facts.run_eagerly:
        return None
    in_step = [
        interval
        for interval in budget.steady
        if interval.arithmetic or any(f.name == "one_step_on_data" for f in interval.stack)
        if interval.arithmetic or not interval.reading.site_is_inside
    ]
    # The recorder slows Python, but not the kernels.
    each = budget.per_step(i for i in in_step if not i.evaluating)
    if not (each and work.kernel_seconds):
        return None
    saved = 1 - work.kernel_seconds / each
    if saved < 1 / 3 or not is_large(budget, saved * unclaimed(in_step)):
        return None
    site = budget.sources.find(r"run_functions_eagerly\(True")
    fix = "Remove run_eagerly=True or run_functions_eagerly(True), which are meant for debugging."
    if library_of(budget) == "keras":
        site = site or budget.sources.find(r"run_eagerly\s*=(?!\s*False)")
    elif site is None:
        site = budget.sources.find(r"GradientTape\(")
        fix = "Put the training step in a function, and decorate it with @tf.function."
    return Cost(
        "eager-execution",
        "The step runs eagerly",
        f"Python starts each operation by itself: of {duration(each)} a step in the model, the "
        f"kernels take {duration(work.kernel_seconds)}.",
        fix,
        site,
        claim(in_step, saved),
    )


def anomaly_trial(budget: Budget) -> RemedyResult | None:
    """Every other step ran without it. Thirds of those pairs stand in for rounds."""
    steps = budget.trace.steps
    timed = [(step, step.time - before.time) for before, step in itertools.pairwise(steps)]
    pairs = [
        (with_it, without)
        for (first, with_it), (second, without) in itertools.pairwise(timed)
        if second.trial and not (first.starts_epoch or second.starts_epoch)
    ]
    if len(pairs) < 3:
        return None
    on, off = (
        [statistics.median(side[third::3]) for third in range(3)]
        for side in zip(*pairs, strict=True)
    )
    remedy = Remedy("no-anomaly-detection", "torch.autograd.set_detect_anomaly(False)", {})
    return paired_result(remedy, on, off)


def debug_switch(budget: Budget, _: StepWork) -> Cost | None:
    facts = budget.facts
    if facts.launch_blocking and facts.device == "cuda":
        return Cost(
            "debug-switch",
            "CUDA_LAUNCH_BLOCKING is set",
            "It is 1 inside the step, so every operation is waited for. Its cost was not measured.",
            "Unset it, also where an import sets it.",
            budget.sources.find("CUDA_LAUNCH_BLOCKING"),
        )
    if not facts.anomaly_detection:
        return None
    # It records a traceback for every operation, which the stacks show even without the trial.
    recording = [i for i in budget.steady if any(f.module == "traceback" for f in i.stack)]
    seconds, measured = seconds_of(recording), "Recording a traceback for each operation was seen."
    if (tried := anomaly_trial(budget)) and tried.least > 1.1:
        seconds = tried.saved * seconds_of(budget.during_steps)
        measured = f"Without it the step is {formatting.speedup(tried.ratio)} faster."
    is_fault = is_large(budget, seconds)
    affected = list({id(i): i for i in (*budget.model, *recording)}.values())
    return Cost(
        "debug-switch",
        "Anomaly detection is on",
        measured if is_fault else "It costs little here.",
        "Remove detect_anomaly=True, or call torch.autograd.set_detect_anomaly(False) after your "
        "imports; one of them may turn it on.",
        budget.sources.find(r"detect_anomaly|set_anomaly_enabled"),
        claim_seconds(affected, seconds) if is_fault else 0.0,
        "fault" if is_fault else "note",
    )


def _replayed(
    budget: Budget, work: StepWork, trial: str, least: float = _CONFIRMED
) -> tuple[float, float] | None:
    """A trial's speed-up, and the seconds that it would take from the heavy operators."""
    factor = budget.facts.speedups.get(trial, 0)
    if factor < least or not work.kernel_seconds:
        return None
    heavy = sum(call.seconds for call in work.calls if call.flop) / work.kernel_seconds
    # Twice the bytes slow the other operators too.
    light = (1 - heavy) / 2 if trial == "single-precision" else 0
    seconds = (heavy * (1 - 1 / factor) + light) * unclaimed(budget.model)
    return (factor, claim_seconds(budget.model, seconds)) if is_large(budget, seconds) else None


def deterministic_algorithms(budget: Budget, work: StepWork) -> Cost | None:
    if not (found := _replayed(budget, work, "nondeterministic", least=1.25)):
        return None
    return Cost(
        "deterministic-algorithms",
        "Deterministic algorithms are on",
        f"The step's heaviest operators ran {times(found[0])} faster without them.",
        "Unless you need bit-exact runs, set torch.backends.cudnn.deterministic = False and "
        "remove torch.use_deterministic_algorithms(True).",
        budget.sources.find(r"deterministic|full_determinism"),
        found[1],
    )


def emulated_half_precision(budget: Budget, work: StepWork) -> Cost | None:
    if not (found := _replayed(budget, work, "fp32", least=_EMULATED)):
        return None
    return Cost(
        "emulated-half-precision",
        "16-bit arithmetic on a CPU without it",
        f"This CPU multiplies matrices {times(found[0])} slower in 16 bits than in fp32.",
        "Use model.float(), and no autocast, on the CPU.",
        budget.sources.find(r"\.half\(|autocast|b?float16|\b[bf][fp]16\b"),
        found[1],
    )


def double_precision(budget: Budget, work: StepWork) -> Cost | None:
    if not (found := _replayed(budget, work, "single-precision")):
        return None
    return Cost(
        "double-precision",
        "The model computes in float64",
        f"The step's heaviest operators ran {times(found[0])} faster in float32.",
        "Use model.float(), and convert the data to float32 once.",
        budget.sources.find(r"\.double\(|float64|torch\.double"),
        found[1],
    )


def thread_count(budget: Budget, work: StepWork) -> Cost | None:
    threads, cores = budget.facts.threads, budget.facts.cores
    factor, each = budget.facts.speedups.get("threads", 0), budget.facts.excess_thread_seconds
    if not (threads and cores):
        return None
    fix = f"Use torch.set_num_threads({cores}), or OMP_NUM_THREADS={cores}."
    title = f"PyTorch uses {count(threads, 'thread')} on {count(cores, 'CPU')}"
    site = budget.sources.find(r"set_num_threads\(|OMP_NUM_THREADS")
    parallel = sum(call.bytes_moved > _PARALLEL_BYTES for call in work.calls)
    if factor < _CONFIRMED:
        if not is_large(budget, lost := each * parallel * budget.steady_steps):
            return None
        evidence = f"Waking them costs {duration(each)} in each of a step's {parallel:,} operators."
        return Cost(
            "too-many-threads", title, evidence, fix, site, claim_seconds(budget.model, lost)
        )
    # Half the cores is often a choice, to leave room for loaders or for other programs.
    found = None if threads <= cores <= 2 * threads else _replayed(budget, work, "threads")
    return Cost(
        "too-many-threads" if threads > cores else "too-few-threads",
        title,
        f"The step's heaviest operators ran {times(factor)} faster with {cores}.",
        fix,
        site,
        found[1] if found else 0.0,
        "fault" if found else "aside",
    )


def denormal_weights(budget: Budget, work: StepWork) -> Cost | None:
    if not (found := _replayed(budget, work, "no-denormal-weights")):
        return None
    return Cost(
        "denormal-weights",
        "Denormal weights",
        f"{budget.facts.denormal_weight_share:.1%} of the weights are denormal, which makes a "
        f"matrix product {times(found[0])} slower on this CPU.",
        "Call torch.set_flush_denormal(True) first of all.",
        None,
        found[1],
    )


def denormal_optimizer_state(budget: Budget, _: StepWork) -> Cost | None:
    """The state decays into that range over hundreds of steps, so the first steps are the base."""
    factor, steps = budget.facts.speedups.get("no-denormal-state", 0), len(budget.trace.steps)
    updates = [i for i in budget.model if i.activity == "optimizer"]
    early_steps = min(steps // 4, 400)
    if factor < _CONFIRMED or not early_steps:
        return None
    early = seconds_of(i for i in updates if i.step <= early_steps) / early_steps
    seconds = seconds_of(updates) - early * budget.steady_steps
    if not is_large(budget, seconds):
        return None
    return Cost(
        "denormal-optimizer-state",
        "Denormal numbers in the optimiser's state",
        f"{budget.facts.denormal_state_share:.1%} of it has decayed to denormal numbers, which "
        f"this CPU multiplies slowly. An update took {duration(early)} at first, and "
        f"{duration(budget.per_step(updates))} on average.",
        "Call torch.set_flush_denormal(True) first of all.",
        busiest_line(updates),
        claim_seconds(updates, seconds),
    )


def float_upload(budget: Budget, work: StepWork) -> Cost | None:
    each, copying = budget.step_seconds, budget.facts.float_upload_seconds
    if not each or copying < each / 4:
        return None
    # A byte is a quarter of a float.
    seconds = 0.75 * copying * budget.steady_steps
    uploads = [
        i for i in budget.steady if i.reading.callee and i.reading.callee.name in ("to", "cuda")
    ]
    return Cost(
        "float-upload",
        "Floats are copied to the device",
        f"Copying them takes {duration(copying)} a step.",
        "Copy bytes from pinned memory, and convert them on the device.",
        busiest_line(uploads),
        claim_seconds(uploads, seconds),
    )


def recurrent_dropout(budget: Budget, _: StepWork) -> Cost | None:
    if not (layers := budget.facts.recurrent_dropout_layers):
        return None
    return Cost(
        "recurrent-dropout",
        "recurrent_dropout rules out the fast kernel",
        f"It is set in {count(layers, 'layer')}, which rules out cuDNN. Its cost was not measured.",
        "Set recurrent_dropout=0, and put dropout between the layers.",
        budget.sources.find(r"recurrent_dropout"),
        kind="note",
    )


def tiny_operations(budget: Budget, work: StepWork) -> Cost | None:
    """A small model is not a fault. A tiny batch is, and so is a Python loop over the batch."""
    facts, left = budget.facts, unclaimed(budget.model)
    if not work.has_tiny_operators or left < unclaimed(budget.steady) / 3:
        return None
    operators = len(work.counted) or len(work.calls)
    in_a_loop = _looping_line(budget, work) if operators > _MANY_OPERATORS / 4 else None
    tiny_batch = facts.batch_size is not None and facts.batch_size <= _TINY_BATCH
    is_fault = bool(in_a_loop or tiny_batch) and left > max(
        seconds_of(budget.model) / 2, LEAST_SECONDS
    )
    # Beside a real fault, a small model is not worth a word. Keras's own overhead is per step.
    has_other_faults = unclaimed(budget.steady) < budget.steady_seconds * (1 - NOTICEABLE)
    if not is_fault and (has_other_faults or facts.framework != "torch"):
        return None
    fix = "Do more in each call: a larger batch, or compilation."
    site = budget.sources.find(r"(?i)batch_?size", r"DataLoader\(") or busiest_line(budget.model)
    if in_a_loop:
        site, fix = in_a_loop, "Replace the Python loop with operations on the whole batch."
    batch = f", at batch size {facts.batch_size}" if tiny_batch else ""
    at_least = "" if facts.operators_complete else "over "
    return Cost(
        "tiny-operations",
        "The operations are too small",
        f"The model takes {duration(work.model_seconds)} a step for {at_least}{operators:,} "
        f"operations{batch}. The time goes into starting them, not into their work.",
        f"{fix} A faster GPU will not help, and may lose to the CPU.",
        site,
        claim(budget.model, 1 - (work.efficiency or 0)) if is_fault else 0.0,
        "fault" if is_fault else "note",
    )


def _looping_line(budget: Budget, work: StepWork) -> CallSite | None:
    """A line of the forward pass whose own operators run far more often than any layer's would."""
    calls = Counter(
        call.stack for call in work.calls if call.stack is not None and call.differentiable
    )
    stack, repeats = next(iter(calls.most_common(1)), (0, 0))
    stacks, site, facts = budget.trace.stacks, budget.readings[stack].site, budget.facts
    if not (site and repeats) or any(f.module.endswith("container") for f in stacks[stack][-6:]):
        return None
    if _is_in_a_layer(stacks[stack]):
        # A model loops over its own layers. The user's loop repeats all of it.
        repeats = min(
            count
            for other, count in calls.items()
            if budget.readings[other].site == site and _is_in_a_layer(stacks[other])
        )
    accumulated = max(round(facts.backward_count / max(facts.step_count, 1)), 1)
    return CallSite(site.file, site.line) if repeats / accumulated >= 32 else None


def memory_bandwidth_limit(budget: Budget, work: StepWork) -> Cost | None:
    least, efficiency = work.least_seconds, work.efficiency
    if not (least and efficiency and work.roofline and work.model_seconds):
        return None
    if least[0] > least[1] or efficiency < FAIR_SHARE:
        return None
    moved = sum(operation[1] for operation in work.counted) / work.model_seconds
    return Cost(
        "memory-bandwidth-limit",
        "The model is limited by memory bandwidth",
        f"It moves {formatting.rate(moved, 'B/s')}, where this device was measured at "
        f"{formatting.rate(work.roofline.bytes_per_second, 'B/s')}. Nothing is wrong.",
        "Move fewer bytes for each sample: a larger batch, smaller weights, or fused operations.",
        None,
        kind="aside" if budget.facts.training else "note",
    )


def _competed_for_cpus(budget: Budget) -> bool:
    """Any operator whose threads wait for a CPU is far below the limits."""
    return budget.trace.competed_for_cpus(budget.facts.cores or 1)


def _is_in_a_layer(stack: Stack) -> bool:
    """Whether the user's innermost line called one of PyTorch's layers."""
    below = itertools.takewhile(lambda frame: not frame.is_user, reversed(stack))
    return any(frame.module.startswith("torch.nn") for frame in below)


def slow_tensor_line(budget: Budget, work: StepWork) -> Cost | None:
    """A line of the user's own operators, not of layers, that is far below the device's limits."""
    own = [i for i in budget.model if i.activity == "forward" if not _is_in_a_layer(i.stack)]
    site = busiest_line(own)
    line = [interval for interval in own if interval.line == site]
    calls = [
        call
        for call in work.calls
        if call.stack is not None and (frame := budget.readings[call.stack].site)
        if (frame.file, frame.line) == site and not _is_in_a_layer(budget.trace.stacks[call.stack])
    ]
    each, is_on_host = budget.per_step(line), budget.facts.device == "cpu"
    if not (calls and each and work.roofline and is_on_host):
        return None
    if work.has_tiny_operators or _competed_for_cpus(budget):
        return None
    least = sum(work.roofline.work([(call.flop, call.bytes_moved, 0) for call in calls]))
    is_much = unclaimed(line) > max(_SLOW_LINE_SHARE * budget.steady_seconds, LEAST_SECONDS)
    slowest = max(calls, key=lambda call: call.seconds)
    if not is_much or least > _SLOW_LINE_EFFICIENCY * each or slowest.seconds < each / 3:
        return None
    return Cost(
        "unexplained-slowness",
        f"One slow operator: {slowest.name}",
        f"This line takes {duration(each)} a step. Its memory traffic and matrix products "
        f"account for only {least / each:.1%} of that.",
        _SLOW_OPERATOR_FIX,
        site,
        claim(line),
    )


def unexplained_slowness(budget: Budget, work: StepWork) -> Cost | None:
    """An operator with no fast kernel, or one whose work is not counted, such as a sort."""
    efficiency, top = work.efficiency, work.top_operators()
    if efficiency is None or efficiency > _FAR_BELOW_THE_LIMITS or work.has_tiny_operators:
        return None
    if not top or budget.facts.framework != "torch" or _competed_for_cpus(budget):
        return None
    left = min(top[0].seconds, unclaimed(budget.model))
    if left < unclaimed(budget.steady) / 3 or budget.steady_share(left) < NOTICEABLE:
        return None
    slowest = max((c for c in work.calls if c.name == top[0].name), key=lambda c: c.seconds)
    frame = None if slowest.stack is None else budget.readings[slowest.stack].site
    return Cost(
        "unexplained-slowness",
        f"One slow operator: {top[0].name}",
        f"The model's arithmetic and memory traffic account for only {efficiency:.1%} of its time.",
        _SLOW_OPERATOR_FIX,
        CallSite(frame.file, frame.line) if frame else None,
        claim_seconds(budget.model, top[0].seconds),
    )
