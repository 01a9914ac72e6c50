"""Builds a named model from its configuration, with seeded weights. No remote code runs."""

import difflib
import importlib
import importlib.metadata
import json
import os
import sys
from pathlib import Path
from typing import Any

import torch

from benchsuite_runner.protocol import NamedModel
from benchsuite_runner.worker.backends.pytorch.network import HALF_TYPES
from benchsuite_runner.worker.profiling.user_model import OWN_LOSS, Parts, arrays_of, model_error

_TOKENS, _IMAGE_SIZE = 128, 224


def named_parts(named: NamedModel, precision: str, batch_size: int) -> Parts:
    """Full training keeps fp32 weights under autocast. Otherwise 16 bits are the weights' own."""
    torch.manual_seed(0)
    is_mixed = named["task"] == "train" and not named["lora_rank"]
    dtype = torch.float32 if is_mixed else HALF_TYPES.get(precision, torch.float32)
    peft = _library("peft") if named["lora_rank"] else None
    parts = (_hugging_face if named["library"] == "hf" else _vision)(named, dtype, batch_size)
    if parts.tokens and named["image_size"]:
        raise model_error("it reads text, so leave --image-size out")
    if named["tokens"] and not parts.tokens:
        raise model_error("it reads images, so leave --tokens out")
    model = parts.model
    if peft:
        adapters = peft.LoraConfig(r=named["lora_rank"], target_modules="all-linear")
        model = peft.get_peft_model(model, adapters).base_model.model
    return parts._replace(
        model=model,
        loss=parts.loss if named["task"] == "train" else None,
        optimizer=named["optimizer"],
        autocast=precision if is_mixed and precision in HALF_TYPES else None,
        new_tokens=named["new_tokens"],
    )


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        reason = f"it needs {name}, which is not installed; run `{_install_command(name)}`"
    except RuntimeError as error:
        if "torchvision::" not in str(error):
            raise
        command = _install_command("--force-reinstall torchvision")
        reason = f"the installed torchvision was built for another PyTorch; run `{command}`"
    raise model_error(reason)


def _install_command(what: str) -> str:
    """Left to itself, pip would replace PyTorch to suit the latest torchvision."""
    command = f"{sys.executable} -m pip install {what}"
    if not what.endswith(("timm", "torchvision")):
        return command
    installed = importlib.metadata.version("torch")
    build = installed.partition("+")[2]
    index = f" --extra-index-url https://download.pytorch.org/whl/{build}" if build else ""
    return f"{command} torch=={installed}{index}"


def _vision(named: NamedModel, dtype: Any, batch_size: int) -> Parts:
    library, name, size = _library(named["library"]), named["name"], named["image_size"]
    is_timm = named["library"] == "timm"
    known = library.list_models() if is_timm else library.models.list_models(library.models)
    name = name.removeprefix("timm/") if is_timm else name.lower()
    if name.partition(".")[0] not in known:
        close = difflib.get_close_matches(name, known, n=3)
        hint = f"; did you mean {' or '.join(close)}?" if close else ""
        raise model_error(f"{named['library']} has no image classifier of that name{hint}")
    if is_timm:
        usual = library.get_pretrained_cfg(name)
        fixed = {"img_size": size} if size and usual and usual.fixed_input_size else {}
        model = library.create_model(name, pretrained=False, **fixed)
        channels, size = (
            model.pretrained_cfg["input_size"][0],
            size or model.pretrained_cfg["input_size"][1],
        )
    else:
        model, channels = library.models.get_model(name, weights=None), 3
        size = size or library.models.get_model_weights(name).DEFAULT.transforms().crop_size[0]
    images = torch.randn(batch_size, channels, size, size, dtype=dtype)
    if named["task"] != "train":
        return Parts(model.to(dtype), images)
    return Parts(model.to(dtype), [images, torch.zeros(batch_size, dtype=torch.long)], _class_loss)


def _class_loss(output: Any, classes: Any) -> Any:
    """Inception's auxiliary outputs come after its main one."""
    return torch.nn.functional.cross_entropy(arrays_of(output)[0], classes)


def _hugging_face(named: NamedModel, dtype: Any, batch_size: int) -> Parts:
    transformers = _library("transformers")
    config, task = _configuration(transformers, named["name"]), named["task"]
    head = _head(transformers, config)
    writes_text = head in ("CausalLM", "Seq2SeqLM")
    if task == "generate" and not writes_text:
        raise model_error(f"{config.model_type} generates no text; use --task train or infer")
    if hasattr(config, "use_cache"):
        config.use_cache = task == "generate"
    config.problem_type = None
    classes = torch.zeros(batch_size, dtype=torch.long if config.num_labels > 1 else dtype)
    tokens = None
    if head == "ImageClassification":
        size = named["image_size"] or getattr(config, "image_size", _IMAGE_SIZE)
        config.image_size = size
        batch = {
            "pixel_values": torch.randn(batch_size, config.num_channels, size, size, dtype=dtype)
        }
    else:
        tokens, text = named["tokens"] or _TOKENS, config.get_text_config()
        most = getattr(text, "max_position_embeddings", None)
        if most and tokens + named["new_tokens"] > most:
            raise model_error(
                f"it takes at most {most:,} tokens, with any new ones; lower --tokens"
            )
        # The lowest ids are special ones, such as padding.
        batch = {"input_ids": torch.randint(5, min(text.vocab_size, 1000), (batch_size, tokens))}
    if task == "train":
        batch["labels"] = batch["input_ids"] if writes_text else classes
    build = getattr(transformers, f"AutoModelFor{head}").from_config
    model = build(config, trust_remote_code=False, dtype=dtype)
    return Parts(model, batch, OWN_LOSS, tokens=tokens)


def _head(transformers: Any, config: Any) -> str:
    """A text encoder is fine-tuned as a classifier, and a language model on its own loss."""
    kind, names = config.model_type, transformers.models.auto.modeling_auto

    def has(head: str) -> bool:
        return kind in getattr(names, f"MODEL_FOR_{head}_MAPPING_NAMES")

    if has("SEQ_TO_SEQ_CAUSAL_LM"):
        return "Seq2SeqLM"
    if has("CAUSAL_LM") and not has("MASKED_LM") and not config.is_encoder_decoder:
        return "CausalLM"
    if has("SEQUENCE_CLASSIFICATION"):
        return "SequenceClassification"
    if has("IMAGE_CLASSIFICATION") and hasattr(config, "num_channels"):
        return "ImageClassification"
    raise model_error(
        f"its architecture, {kind}, is not supported: only text models and image classifiers are. "
        "For any other, give --model FILE.py:factory"
    )


def _configuration(transformers: Any, name: str) -> Any:
    file = Path(name, "config.json") if os.path.isdir(name) else _download_configuration(name)
    values = json.loads(file.read_bytes())
    kind = values.get("model_type") if isinstance(values, dict) else None
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        has_code = isinstance(values, dict) and "auto_map" in values
        why = "needs its own code, which benchsuite never runs" if has_code else "is not supported"
        raise model_error(
            f"its architecture, {kind or 'not stated'}, {why}. A transformers newer than "
            f"{transformers.__version__} may have it; otherwise give --model FILE.py:factory"
        )
    # These can name kernels to download, or weights that are stored in fewer bits.
    unwanted = ("attn_implementation", "experts_implementation", "quantization_config", "auto_map")
    return transformers.CONFIG_MAPPING[kind].from_dict(_without(values, unwanted))


def _without(values: Any, endings: tuple[str, ...]) -> Any:
    if not isinstance(values, dict):
        return values
    kept = (key for key in values if not any(ending in key for ending in endings))
    return {key: _without(values[key], endings) for key in kept}


def _download_configuration(name: str) -> Path:
    import huggingface_hub
    from huggingface_hub import errors

    folder = "or name a folder that holds its config.json"
    # The copy from an earlier time is used, so that every round builds the same model.
    if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, "config.json"), str):
        return Path(cached)
    try:
        # This fails at once where the download would try again for half a minute.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, "config.json"))
        return Path(huggingface_hub.hf_hub_download(name, "config.json"))
    except errors.GatedRepoError:
        reason = f"it is gated; accept its terms on Hugging Face and run `hf auth login`, {folder}"
    except errors.RepositoryNotFoundError:
        reason = "Hugging Face has no model of that name, or it is private; write it as OWNER/NAME"
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        reason = f"Hugging Face answered HTTP {status}; check the name, {folder}"
        if isinstance(error, errors.EntryNotFoundError):
            reason = "it has no config.json, so it is not a model of transformers"
    except Exception as error:  # Which class depends on the HTTP library of its release.
        reason = f"Hugging Face cannot be reached ({type(error).__name__}); connect, {folder}"
    raise model_error(reason)
