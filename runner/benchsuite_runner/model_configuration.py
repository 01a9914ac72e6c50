"""Reads a Hugging Face `config.json`, for the manager and the worker. Standard library only."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchsuite_runner.errors import InputError, unreadable

MAX_BYTES, MAX_DEPTH, MAX_LAYERS, MAX_SIZE = 2**23, 20, 1000, 2**24
_TYPES = {"float32": "fp32", "bfloat16": "bf16", "float16": "fp16"}
_LAYERS = re.compile(r"(n|num)_(hidden_|decoder_)?layers?|(en|de)coder_layers")
_SIZES = re.compile(
    r"(hidden|vocab|intermediate)_size|(n|num)_(attention_|key_value_)?heads?|head_dim|"
    r"n_embd|n_positions|max_position_embeddings|dim|hidden_dim|d_model|d_ff|d_kv"
)
# Methods whose name gives their bits.
_METHOD_BITS = {"fp8": 8, "fbgemm_fp8": 8, "eetq": 8, "mxfp4": 4}
_BITS_FIELDS = ("bits", "w_bit", "nbits", "num_bits")


class Quantization(NamedTuple):
    """`skipped` are patterns of the names of layers that keep their type."""

    bits: int
    skipped: tuple[str, ...] = ()


def read_configuration(file: Path) -> dict[str, Any]:
    """Its values, once those that size the model are known to be usable."""
    try:
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreadable(file, error) from None
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"a configuration may have {MAX_BYTES // 2**20} MiB")
        values = json.loads(content, object_pairs_hook=_without_repeats)
        if not isinstance(values, dict):
            raise ValueError("it must be one JSON object, with a model_type")
        _check(values)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{file} is not valid JSON: {error.msg.lower()}, {where}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file} is not UTF-8 at line {line}; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{file} is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(name, value) is not value and values[name] != value:
            raise ValueError(f"{name[:60]} is given twice, with different values")
    return values


def _check(values: dict[str, Any]) -> None:
    for _ in _fields(values):
        pass
    for part in _model_parts(values):
        for name, value in part.items():
            most = MAX_LAYERS if _LAYERS.fullmatch(name) else _SIZES.fullmatch(name) and MAX_SIZE
            # Some architectures have a size for each stage.
            for size in value if isinstance(value, list) else [value]:
                if most and size is not None and not (type(size) is int and 1 <= size <= most):
                    shown = json.dumps(size)[:40]
                    raise ValueError(
                        f"{name} must be a whole number from 1 to {most:,}, not {shown}"
                    )
        heads, shared = part.get("num_attention_heads"), part.get("num_key_value_heads")
        if isinstance(heads, int) and isinstance(shared, int) and heads % shared:
            raise ValueError("num_attention_heads must be a multiple of num_key_value_heads")
    own_precision(values)


def _model_parts(values: dict[str, Any]) -> list[dict[str, Any]]:
    """A model that also sees or hears describes its language model apart."""
    return [part for part in (values, values.get("text_config")) if isinstance(part, dict)]


def _fields(values: Any, depth: int = 0) -> Iterator[tuple[Any, Any]]:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(values, (dict, list)):
        for name, value in values.items() if isinstance(values, dict) else enumerate(values):
            yield name, value
            yield from _fields(value, depth + 1)


def own_precision(values: dict[str, Any]) -> str:
    for part in _model_parts(values):
        for name in ("dtype", "torch_dtype"):
            if part.get(name) not in (None, "auto"):
                if not (found := _TYPES.get(str(part[name]).removeprefix("torch."))):
                    raise ValueError(f"{name} must be {', '.join(_TYPES)} or null")
                return found
    return "fp32"


def own_quantization(values: dict[str, Any]) -> Quantization | None:
    """From `quantization_config`, or from MLX's `quantization`."""
    parts, names = _model_parts(values), ("quantization_config", "quantization")
    stated = next((part[name] for part in parts for name in names if part.get(name)), None)
    if stated is None:
        return None
    stated = stated if isinstance(stated, dict) else {}
    found = [
        *(value for name, value in _fields(stated) if name in _BITS_FIELDS),
        *(bits for bits in (4, 8) if stated.get(f"load_in_{bits}bit")),
        _METHOD_BITS.get(str(stated.get("quant_method"))),
    ]
    bits = next((each for each in found if each is not None), None)
    if type(bits) is not int or not 2 <= bits <= 8:
        raise InputError(
            "quantization_config in its config.json gives no number of bits from 2 to 8; "
            "add --quantize 4, 8 or none"
        )
    lists = (stated.get(name) for name in ("modules_to_not_convert", "llm_int8_skip_modules"))
    skipped = [str(name) for each in lists if isinstance(each, list) for name in each]
    return Quantization(bits, tuple(skipped))
