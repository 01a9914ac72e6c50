"""The answer of `predict` in words, the same in a terminal and a page."""

from collections.abc import Iterator, Sequence

from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import rough, rough_duration
from benchsuite_registry.analysis.predict.answer import Answer
from benchsuite_registry.analysis.predict.memory import job_memory, usable_on
from benchsuite_registry.analysis.predict.prediction import (
    Prediction,
    PricedTime,
    gib_text,
    seconds_per_unit,
)
from benchsuite_registry.analysis.predict.target import Target
from benchsuite_runner.stats.ratio import MIN_RATIO
from benchsuite_runner.suite.memory import GIB

_TASKS = {"train": "Training", "infer": "Inference", "generate": "Generating"}
_BASES = {
    "measured here": "timed now, on this machine",
    "measured there": "that machine has run this very model",
    "predicted": "estimated from that machine's own timings of other networks",
    "reported": "estimated from published timings of other networks on that device",
    "linked": "estimated from timings of other machines with that device",
    "specifications": "estimated from specifications alone",
}
_ENGINE = "an engine such as llama.cpp"


def headline(answer: Answer) -> str:
    found, job = answer.predictions, answer.job
    usable = [each for each in found if each.fits_in_memory is not False]
    if not found:
        largest = max(answer.targets, key=lambda target: usable_on(target) or 0)
        needed = job_memory(job.model, job.batch_size, largest).needed / GIB
        return (
            f"It fits on no common device: it needs {gib_text(needed)} GiB. For ways to make it "
            "fit, name one device, such as the RTX 4090."
        )
    if not usable:
        where = found[0].machine if len(found) == 1 else f"any of the {len(found)} devices"
        return f"It does not fit on {where}: it needs {_needs(found)} GiB."
    best, fitting = min(usable, key=seconds_per_unit), sum(bool(e.fits_in_memory) for e in found)
    fastest = [e for e in usable if seconds_per_unit(e) < MIN_RATIO * seconds_per_unit(best)]
    if here := next((each for each in found if each.basis == "measured here"), None):
        name = f"the fastest, {best.machine},"
        name = f"each of the {len(fastest)} fastest" if len(fastest) > 1 else name
        other = "" if best is here else f", and {name} {_speed(best)}"
        return f"This machine {_speed(here)}{other}."
    if len(found) == 1:
        fits = "it fits" if fitting else "whether it fits is unknown"
        return f"{best.machine} {_speed(best)}, and {fits}."
    unknown = len(usable) - fitting
    devices = f"{fitting} of the {len(found)} devices" + f", and may fit on {unknown}" * bool(
        unknown
    )
    if answer.targets.searched and fitting == len(found):
        devices = formatting.count(fitting, "common device")
    elif fitting == len(found):
        devices = "both devices" if fitting == 2 else f"all {fitting} devices"
    equals = f", with {formatting.count(len(fastest) - 1, 'other')} about as fast" * (
        len(fastest) > 1
    )
    sentence = f"It fits on {devices}. " * (unknown < len(found))
    sentence += f"{best.machine} is the fastest{equals}, and {_speed(best)}"
    priced = [each for each in usable if each.price_per_hour is not None]
    cheapest = [each.machine for each in priced if each.is_cheapest and len(priced) > 1]
    return f"{sentence}; {cheapest[0]} is the cheapest." if cheapest else f"{sentence}."


def _needs(found: Sequence[Prediction]) -> str:
    sizes = [each.memory_gib for each in found]
    return " to ".join(dict.fromkeys(map(gib_text, (min(sizes), max(sizes)))))


def _speed(each: Prediction) -> str:
    if each.engine_tokens_per_second and each.basis != "measured here":
        return (
            f"generates about {rough(each.engine_tokens_per_second)} tokens a second in {_ENGINE}"
        )
    about = "" if each.basis.startswith("measured") else "about "
    if each.epoch_seconds:
        return f"takes {about}{rough_duration(each.epoch_seconds)} an epoch"
    if each.tokens_per_second:
        return f"does {about}{rough(each.tokens_per_second)} tokens a second"
    return f"takes {about}{rough_duration(each.step_seconds)} a step"


def description(answer: Answer) -> str:
    model = answer.job.model
    is_mixed = model.task == "train" and model.precision in ("bf16", "fp16")
    is_mixed &= next(iter(model.steps.values())).weight_bytes >= 4 * model.weights
    parts = (
        f"batch {answer.job.batch_size}",
        model.tokens and f"{model.tokens:,} tokens" + (" of prompt" if model.new_tokens else ""),
        model.new_tokens and f"{model.new_tokens:,} new tokens",
        model.image_size and f"{model.image_size}×{model.image_size} images",
        0 < model.trained_weights < model.weights and f"{_millions(model.trained_weights)} trained",
        "lora_rank" in model.settings and f"as LoRA of rank {model.settings['lora_rank']}",
    )
    bits = f" in {model.weight_bits} bits" if model.weight_bits else ""
    return (
        f"{_TASKS[model.task]} in {'mixed ' * is_mixed}{model.precision}: "
        f"{model.architecture or 'a model'} with {_millions(model.weights)} weights{bits}, "
        f"{', '.join(str(part) for part in parts if part)}."
    )


def _millions(count: int) -> str:
    return formatting.rate(count, "").replace(" ", "").replace("G", "B")


def ways_to_fit(answer: Answer) -> list[tuple[str, Sequence[str]]]:
    """A heading and its options, for each group of devices with the same ones."""
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for target, each in zip(answer.shown, answer.predictions, strict=True):
        if each.fits_in_memory is False:
            ways = tuple(each.ways_to_fit)
            if ways:
                heading = f"To fit on {{}}, add{' one of these' * (len(ways) > 1)}:"
            else:
                heading = f"No option makes it fit on {{}}.{_nearest(answer, target)}"
            groups.setdefault((heading, ways), []).append(each.machine)
    return [(heading.format(", ".join(names)), ways) for (heading, ways), names in groups.items()]


def _nearest(answer: Answer, target: Target) -> str:
    way = answer.smallest[target.device.title]
    if not way.changes:
        return ""
    parts = job_memory(way.job.model, 1, target).parts
    lasting = parts.weights + parts.gradients + parts.optimizer
    is_near = way.job.model.tokens and lasting < (usable_on(target) or 0)
    least = f" It needs {gib_text(sum(parts) / GIB)} GiB even with {' '.join(way.arguments)}"
    return f"{least}; try fewer tokens too." if is_near else f"{least}."


def notes(answer: Answer) -> list[str]:
    """At most three: on prices, on what was assumed, and on what the estimates rest on."""
    has_cost = bool(answer.job.samples) or answer.job.model.task == "generate"
    prices = price_sentences(answer.shown, answer.predictions, has_cost)
    groups = (prices, _assumptions(answer), _evidence(answer))
    return [text for group in groups if (text := " ".join(dict.fromkeys(group)))]


def price_sentences(
    targets: Sequence[Target], predictions: Sequence[PricedTime], has_cost: bool
) -> Iterator[str]:
    rows = list(zip(targets, predictions, strict=True))
    if any(each.is_cheapest for _, each in rows):
        yield (
            "* marks the cheapest."
            if has_cost
            else "For an epoch's cost, give its number of samples."
        )
    for target, each in rows:
        if each.break_even_hours is not None:
            rented = "it" if target.price_per_hour is not None else each.break_even_against
            hours = rough(each.break_even_hours) if each.break_even_hours else "0"
            yield f"Buying {each.machine} beats renting {rented} after about {hours} hours of work."
        elif each.break_even_against:
            yield f"Buying {each.machine} never beats {each.break_even_against}, which is free."
    bought = (e for t, e in rows if t.purchase_price and t.price_per_hour is None)
    if any(each.fits_in_memory is not False for each in bought):
        yield "A cost spreads a purchase over three years of 8 hours a day, without electricity."


def _assumptions(answer: Answer) -> Iterator[str]:
    job, model = answer.job, answer.job.model
    for target in answer.shown:
        yield from (*target.notes, *target.memory_notes)
    if model.precision == "bf16" and any(t.half_precision == "fp16" for t in answer.shown):
        yield "For a GPU without bf16, choose the precision fp16."
    rows = list(zip(answer.shown, answer.predictions, strict=True))
    too_small = [target for target, each in rows if each.fits_in_memory is False]
    if unfused := [
        t.device.title for t in too_small if model.steps[t.kernels].has_unfused_attention
    ]:
        yield f"Attention needs more memory on {', '.join(unfused)}, where it is not fused."
    for target, each in rows:
        if each.fits_in_memory and job_memory(model, job.batch_size, target).is_split:
            yield f"The cards of {each.machine} share the layers, and are as fast as one."
    if answer.waits_for_host:
        yield (
            "At this batch size the fastest GPUs mostly wait for their host, so they gain little; "
            "a larger batch would fill them."
        )
    yield from model.notes


def _evidence(answer: Answer) -> Iterator[str]:
    usable = [each for each in answer.predictions if each.fits_in_memory is not False]
    if any(each.engine_tokens_per_second for each in usable):
        checked = "was checked on published rates, at batch 1 and mostly in 4 bits"
        yield f"The rate of {_ENGINE} is estimated from memory bandwidth, and {checked}."
    elif any(not each.basis.startswith("measured") for each in usable):
        yield "Times are estimates for eager PyTorch, unless their basis is a measurement."
    yield from answer.unchecked
    yield (
        "Memory is set against the part that tensors may use, and was checked only on published "
        "fine-tuning on NVIDIA's cards."
    )


def basis_meanings(predictions: Sequence[PricedTime]) -> list[str]:
    used = {each.basis for each in predictions}
    return [f"{basis}: {meaning}." for basis, meaning in _BASES.items() if basis in used]
