"""Fixes in the terms of each library, and the lines that hold their settings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, get_args

from benchsuite_registry.analysis.diagnosis.budget import Budget, Library
from benchsuite_registry.analysis.diagnosis.causes import Cause
from benchsuite_registry.analysis.diagnosis.groups import Group
from benchsuite_registry.analysis.diagnosis.intervals import Interval, seconds_of
from benchsuite_runner.trace import CallSite

Topic = Literal["checkpoints", "evaluation", "logging"]


def _by_library(otherwise: str, **fixes: str) -> dict[Library, str]:
    return {library: fixes.get(library, otherwise) for library in get_args(Library)}


CHECKPOINTS = _by_library(
    "Save checkpoints less often: every few minutes, or only on a new best score.",
    transformers='Save checkpoints less often: raise save_steps, or use save_strategy="epoch". '
    "save_only_model=True leaves out the optimiser's state.",
    lightning="Save checkpoints less often: ModelCheckpoint(every_n_epochs=...), a larger "
    "every_n_train_steps, or train_time_interval.",
    accelerate="Save checkpoints less often: call accelerator.save_state() every few minutes.",
    keras='Save checkpoints less often: ModelCheckpoint(save_freq="epoch", save_best_only=True).',
)
EVALUATION = _by_library(
    "Evaluate less often, or on a subset, in large batches under torch.no_grad().",
    transformers='Evaluate less often: raise eval_steps, or use eval_strategy="epoch". A smaller '
    "eval_dataset or a larger per_device_eval_batch_size helps too.",
    lightning="Evaluate less often: raise val_check_interval or check_val_every_n_epoch, or set "
    "limit_val_batches.",
    keras="Evaluate less often or on less: fit(validation_freq=..., validation_steps=...), a "
    "larger validation_batch_size, and no evaluate or predict in a batch callback.",
    tensorflow="Evaluate less often, or on a subset, in large batches.",
)
LOGGING = _by_library(
    "Log less often, such as every 50 steps, and compute the logged values only then.",
    transformers="Log less often: raise logging_steps, and compute logged values only then.",
    lightning="Log fewer values, and compute them only every 50 steps or so (if batch_idx % 50 "
    "== 0): log_every_n_steps limits the writing, but self.log and its arguments still run.",
    keras='Log less often: fit(verbose=2), and TensorBoard(update_freq="epoch", histogram_freq=0).',
)
OVERHEAD = _by_library(
    "Each step does too little to outweigh the loop around it. Use a larger batch.",
    keras="Each step does too little to outweigh the loop around it. Use a larger batch_size, "
    "compile(steps_per_execution=32), and one call of fit for many epochs.",
)
PADDING = _by_library(
    "Pad each batch only to its longest sequence, in the collate function.",
    transformers='Remove padding="max_length" from the tokenizer call, and let '
    "DataCollatorWithPadding pad each batch to its longest sequence (dynamic padding).",
    **dict.fromkeys(
        ("keras", "tensorflow"),
        "Pad to a shorter length, or pad each batch only to its longest sequence with "
        "Dataset.padded_batch or bucket_by_sequence_length.",
    ),
)
_SETTINGS: dict[tuple[Library, Topic], tuple[str, ...]] = {
    ("transformers", "checkpoints"): (r"\bsave_steps\b", r"\bsave_strategy\b"),
    ("transformers", "evaluation"): (r"\beval_steps\b", r"\beval(uation)?_strategy\b"),
    ("transformers", "logging"): (r"\blogging_steps\b",),
    ("lightning", "checkpoints"): (r"\bevery_n_train_steps\b", r"ModelCheckpoint\("),
    ("lightning", "evaluation"): (r"\bval_check_interval\b", r"\bcheck_val_every_n_epoch\b"),
    ("lightning", "logging"): (r"\blog_every_n_steps\b",),
    ("keras", "checkpoints"): (r"\bsave_freq\b", r"ModelCheckpoint\("),
    ("keras", "logging"): (r"TensorBoard\(",),
}


def setting(budget: Budget, topic: Topic) -> CallSite | None:
    return budget.sources.find(*_SETTINGS.get((budget.library, topic), ()))


def in_a_sentence(title: str) -> str:
    return title if title.startswith("Python") else title[0].lower() + title[1:]


def for_the_line(budget: Budget, site: CallSite | None, cause: Cause) -> Cause:
    """What a line calls can say too little. Its text shows these causes."""
    text = budget.sources.text(site) if site and cause.general else ""
    for name in re.findall(r"(\w+)\[(?!-?\d\])|(?:sample|choices)\([\w.]*?(\w+),", text):
        if budget.sources.find(rf"\b{''.join(name)} *(:[^=]*)?= *(collections\.)?deque\("):
            return Cause(
                "Items taken from the middle of a deque",
                f"`{''.join(name)}` is a deque, which is walked to find each item. Use a list or "
                "an array as a ring buffer: when it is full, overwrite the oldest position.",
            )
    if grown := re.match(r"([\w.]+) *= *\w+\.(cat|concat\w*|append|[vh]stack)\([\[(]?\1\b", text):
        return Cause(
            "An array that grows by concatenation",
            f"Each call copies all of `{grown[1]}`. Keep the parts in a list, and join them once.",
        )
    if re.search(r"\b(np|numpy|torch)\.(array|stack|tensor)\(.*\b(for|zip)\b", text):
        return Cause(
            "A batch built from separate items",
            "Store each field in one array, and take a batch from it with an array of indexes.",
        )
    return cause


def loading(budget: Budget, group: Group) -> str:
    """What to change in the loader, beside the slow line itself."""
    facts = budget.facts
    if (loader := facts.main_loader) and any(i.reading.activity == "data" for i in group.intervals):
        name = "dataloader_num_workers" if budget.library == "transformers" else "num_workers"
        workers = (
            f"more workers than {name}={loader.workers}"
            if loader.workers
            else f"{name}=4 and persistent_workers=True"
        )
        overlap = f"With spare cores, {workers} would load while the model computes."
        if group.in_library and not loader.workers:
            return f"For data in memory, slice whole batches from the tensors. {overlap}"
        return overlap
    if facts.framework != "tensorflow":
        return ""
    if not group.in_library:
        return (
            "A Python generator or function makes one batch at a time: give fit the arrays "
            "themselves, or a tf.data.Dataset.from_tensor_slices(...).batch(...).prefetch(...)."
        )
    if budget.sources and not budget.sources.find(r"\.data\b|Dataset|dataset_from"):
        return "Keras prepares its batches again for each epoch and each call: use longer epochs."
    return (
        "Use map(..., num_parallel_calls=tf.data.AUTOTUNE), map after batch where you can, "
        "cache() what does not change, and end with prefetch(tf.data.AUTOTUNE)."
    )


def loader_line(budget: Budget) -> CallSite | None:
    facts = budget.facts
    if loader := facts.main_loader:
        return loader.site
    if pipeline_operators(budget):
        return next(iter(facts.serial_maps), None) or budget.sources.find(r"\.map\(")
    return None


def pipeline_operators(budget: Budget) -> str:
    seconds: dict[str, float] = defaultdict(float)
    for call in budget.trace.operators:
        if call.scope == "tf.data":
            seconds[call.name] += call.seconds
    large = [name for name, took in seconds.items() if took > budget.facts.recorded_seconds / 10]
    return ", ".join(sorted(large, key=lambda name: -seconds[name])[:3])


def loads_a_model(intervals: Sequence[Interval]) -> bool:
    """Or downloads it, builds it, or moves it to the device."""
    libraries = ("transformers", "timm", "keras", "lightning", "accelerate", "huggingface_hub")
    inside = seconds_of(
        interval
        for interval in intervals
        if (callee := interval.reading.callee) and "tokenization" not in callee.module
        if callee.package in libraries
        or callee.module.startswith(("torch.nn", "torch.cuda", "torch.hub", "torchvision"))
        or callee.name in ("to", "cuda")
    )
    return inside > seconds_of(intervals) / 2
