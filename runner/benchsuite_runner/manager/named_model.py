"""A model that is named as `hf:NAME`, `timm:NAME` or `torchvision:NAME`, or by its folder."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import cast

from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import ModelTask, NamedModel, Optimizer, WorkloadOptions
from benchsuite_runner.schema.case import CUSTOM_PREFIX
from benchsuite_runner.suite.workloads import Workload

_REFERENCE = re.compile(r"(hf|timm|torchvision):(.*)", re.IGNORECASE | re.DOTALL)
_HUB_PAGE = re.compile(r"https?://(?:huggingface\.co|hf\.co)/")
# Nothing else, since timm takes a name with a colon as a place to download from.
_NAME = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?", re.ASCII)
_BATCH_SIZES = {"train": 8, "infer": 8, "generate": 1}
_NEW_TOKENS = 32


def is_named(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text.strip())) or os.path.isfile(f"{text}/config.json")


def named_workload(options: RunOptions) -> Workload:
    """The digest covers the name and the options, and a folder's configuration."""
    text = (options.model or "").strip()
    found = _REFERENCE.fullmatch(text)
    library, name = (found[1].lower(), found[2].strip()) if found else ("hf", text)
    task = cast(ModelTask, options.task or "train")
    _check_options(options, library, task)
    name, folder = _HUB_PAGE.sub("", name), Path(name).expanduser()
    shown, identity = name, name.encode()
    if library == "hf" and name and os.path.isdir(folder):
        name, shown = str(folder.resolve()), folder.resolve().name
        identity = _configuration_in(folder)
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
    digest = hashlib.sha256(identity + json.dumps({**model, "name": ""}).encode()).hexdigest()[:16]
    details = (
        task,
        options.tokens and f"{options.tokens}-tokens",
        options.new_tokens and f"{options.new_tokens}-new",
        options.image_size and f"{options.image_size}-px",
        options.optimizer,
        options.lora_rank and f"lora-{options.lora_rank}",
    )
    ending = "".join(f".{detail}" for detail in details if detail)
    title = re.sub(r"[^\w.:/-]", "-", f"{library}:{shown}")[: 100 - len(ending)] + ending
    described: WorkloadOptions = {"named": model, "framework": "torch", "digest": digest}
    sizes = (_BATCH_SIZES[task],)
    return Workload(CUSTOM_PREFIX + title, "custom", "A named model", described, batch_sizes=sizes)


def _check_options(options: RunOptions, library: str, task: ModelTask) -> None:
    if options.frameworks and "torch" not in options.frameworks:
        raise InputError("a named model is built in PyTorch; leave --framework out")
    if task != "train" and (flags := options.flags_given(("optimizer", "lora_rank"))):
        raise InputError(f"{flags[0]} goes with --task train")
    if task != "generate" and options.new_tokens:
        raise InputError("--new-tokens goes with --task generate")
    if library != "hf" and task == "generate":
        raise InputError(f"{library}'s models generate no text; use --task train or infer")


def _configuration_in(folder: Path) -> bytes:
    try:
        return json.dumps(
            json.loads((folder / "config.json").read_bytes()), sort_keys=True
        ).encode()
    except OSError as error:
        raise InputError(f"cannot read {folder / 'config.json'}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{folder / 'config.json'} is not valid JSON; copy it again") from None
