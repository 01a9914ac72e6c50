"""A model that is named as `hf:NAME`, `timm:NAME` or `torchvision:NAME`, or by its folder."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import cast

from benchsuite_runner.errors import InputError
from benchsuite_runner.model_configuration import read_configuration
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import (
    MemoryOptions,
    ModelTask,
    NamedModel,
    Optimizer,
    WorkloadOptions,
)
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, Workload

_REFERENCE = re.compile(r"(hf|timm|torchvision):(.*)", re.IGNORECASE | re.DOTALL)
_HUB_PAGE = re.compile(r"https?://(?:huggingface\.co|hf\.co)/")
# Nothing else, since timm takes a name with a colon as a place to download from.
_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
_BATCH_SIZES = {"train": 8, "infer": 8, "generate": 1}
_NEW_TOKENS = 32
_TRAINING_OPTIONS = ("optimizer", "lora_rank", "lora_modules", "weights", "gradient_checkpointing")


def is_named(text: str) -> bool:
    is_local = os.path.isfile(f"{text}/config.json") or text.lower().endswith(".json")
    return bool(_REFERENCE.fullmatch(text.strip())) or is_local


def named_workload(options: RunOptions) -> Workload:
    """The digest covers the name and the options, and a folder's configuration."""
    text = (options.model or "").strip()
    found = _REFERENCE.fullmatch(text)
    library, name = (found[1].lower(), found[2].strip()) if found else ("hf", text)
    task = cast(ModelTask, options.task or "train")
    _check_options(options, library, task)
    name, path = _HUB_PAGE.sub("", name), Path(os.path.expanduser(name))
    shown, identity = name, name.encode()
    if library == "hf" and name and (os.path.isdir(path) or name.lower().endswith(".json")):
        file = path.resolve() / "config.json" if os.path.isdir(path) else path.absolute()
        identity = json.dumps(read_configuration(file), sort_keys=True).encode()
        is_usual = file.name == "config.json"
        name, shown = (str(file.parent), file.parent.name) if is_usual else (str(file), file.stem)
    elif not _NAME.fullmatch(name):
        raise InputError(
            f"{text!r} is neither a folder nor a name such as hf:openai-community/gpt2"
        )
    model = NamedModel(
        library=library,
        name=name,
        task=task,
        tokens=options.tokens,
        new_tokens=(options.new_tokens or _NEW_TOKENS) if task == "generate" else 0,
        image_size=options.image_size,
        optimizer=cast(Optimizer, options.optimizer or "adamw"),
        lora_rank=options.lora_rank,
    )
    model = cast(NamedModel, {**model, **_memory_options(options)})
    digest = hashlib.sha256(identity + json.dumps({**model, "name": ""}).encode()).hexdigest()[:16]
    details = (
        task,
        options.tokens and f"{options.tokens}-tokens",
        options.new_tokens and f"{options.new_tokens}-new",
        options.image_size and f"{options.image_size}-px",
        options.optimizer,
        options.lora_rank and f"lora-{options.lora_rank}",
        options.lora_modules and f"{len(model['lora_modules'])}-modules",
        "weights" in model and f"{options.weights}-weights",
        "quantize" in model and f"{options.quantize}-bit",
        options.gradient_checkpointing and "checkpointed",
    )
    ending = "".join(f".{detail}" for detail in details if detail)
    title = re.sub(r"[^\w.:/-]", "-", f"{library}:{shown}")[: 100 - len(ending)] + ending
    described: WorkloadOptions = {"named": model, "framework": "torch", "digest": digest}
    sizes = (_BATCH_SIZES[task],)
    return Workload(CUSTOM_PREFIX + title, "custom", "A named model", described, batch_sizes=sizes)


def _memory_options(options: RunOptions) -> MemoryOptions:
    """Without those that change nothing, so that the same work has the same digest."""
    chosen: MemoryOptions = {}
    if options.lora_modules:
        chosen["lora_modules"] = sorted({name.strip() for name in options.lora_modules.split(",")})
    if options.weights and options.weights != ("bf16" if options.lora_rank else "fp32"):
        chosen["weights"] = options.weights
    if options.quantize and options.quantize != "none":
        chosen["quantize"] = options.quantize
    if options.gradient_checkpointing:
        chosen["gradient_checkpointing"] = True
    return chosen


def _check_options(options: RunOptions, library: str, task: ModelTask) -> None:
    if options.frameworks and "torch" not in options.frameworks:
        raise InputError("a named model is built in PyTorch; leave --framework out")
    if task != "train" and (flags := options.flags_given(_TRAINING_OPTIONS)):
        raise InputError(f"{flags[0]} goes with --task train")
    if options.lora_modules and not options.lora_rank:
        raise InputError("--lora-modules goes with --lora RANK")
    if options.weights == "bf16" and set(options.precisions) - {"bf16"}:
        raise InputError("--weights bf16 goes with --precision bf16")
    if task != "generate" and options.new_tokens:
        raise InputError("--new-tokens goes with --task generate")
    if library != "hf" and task == "generate":
        raise InputError(f"{library}'s models generate no text; use --task train or infer")
