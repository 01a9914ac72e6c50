"""A run's options, for the command line, the Python API, the images and the fleet alike."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, get_args

from benchsuite_runner.errors import InputError
from benchsuite_runner.protocol import Device, Framework, ModelTask, Optimizer, Precision, Variant
from benchsuite_runner.suite.profiles import PROFILES
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.wording import listed

if TYPE_CHECKING:
    from benchsuite_runner.schema.case import CaseKey
    from benchsuite_runner.schema.series import SeriesKey

MAX_LABEL_LENGTH = 200
MAX_ROUNDS = 200
MAX_BATCH = 2**20
MAX_THREADS = 4096
MAX_TOKENS, MAX_IMAGE_SIZE, MAX_LORA_RANK = 2**20, 8192, 1024
NAMED_MODEL_OPTIONS = (
    *("task", "tokens", "new_tokens", "image_size", "optimizer", "lora_rank", "lora_modules"),
    *("weights", "quantize", "gradient_checkpointing"),
)
WEIGHT_TYPES, QUANTIZATIONS = ("fp32", "bf16"), ("4", "8", "none")
_LAYER_NAMES = re.compile(r"[\w.]{1,100}(, ?[\w.]{1,100}){0,31}", re.ASCII)
_QUANTIZED_TYPE = re.compile(r"(?:int|nf|fp|q)?([48])(?:-?bits?)?", re.IGNORECASE)
ALIASES = {"pytorch": "torch", "tf": "tensorflow", "keras": "tensorflow"}


def choose(what: str, typed: str, known: Iterable[str]) -> Any:
    """The known name that was typed, in any letter case."""
    names = list(known)
    name = typed.strip().lower().replace("_", "-")
    name = ALIASES.get(name, name)
    if name in names:
        return name
    close = difflib.get_close_matches(name, names, n=1)
    hint = f"did you mean {close[0]}? " if close else ""
    raise InputError(f"there is no {what} {typed!r}; {hint}choose from {', '.join(names)}")


def parse_device(typed: str) -> tuple[Device, int | None]:
    kind, colon, index = typed.strip().partition(":")
    device = choose("device", kind, get_args(Device))
    if colon and (not re.fullmatch(r"[0-9]{1,3}", index) or (device == "cpu" and int(index))):
        raise InputError(f"there is no device {typed!r}; write it like cpu, cuda or cuda:1")
    return device, int(index) if colon else None


def check_label(label: str | None) -> None:
    if label and len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"a label may have {MAX_LABEL_LENGTH} characters, not {len(label)}")
    if label and any("\ud800" <= character <= "\udfff" for character in label):
        raise InputError("the label is not valid text; set the terminal to UTF-8")


def _option(flag: str, metavar: str | None, text: str, default: object = None) -> Any:
    return field(default=default, metadata={"flag": flag, "metavar": metavar, "help": text})


def _one_of(names: Iterable[str]) -> str:
    return f"{listed(names, 'or')}."


@dataclass
class RunOptions:
    """Checked when made. A list may be given as one value, and an empty one is the profile's."""

    profile: str = _option("--profile", "P", _one_of(PROFILES), "standard")
    workloads: Sequence[str] = _option("--workload", "W", "See `benchsuite workloads`.")
    frameworks: Sequence[Framework] = _option("--framework", "F", _one_of(get_args(Framework)))
    devices: Sequence[str] = _option("--device", "D", _one_of([*get_args(Device), "cuda:N"]))
    batch_sizes: Sequence[int] = _option("--batch", "N", "Global batch size.")
    variants: Sequence[Variant] = _option("--variant", "V", _one_of(get_args(Variant)))
    precisions: Sequence[Precision] = _option("--precision", "P", _one_of(get_args(Precision)))
    rounds: int | None = _option("--rounds", "N", "Default: the profile's.")
    threads: int | None = _option("--threads", "N", "Default: usable cores.")
    label: str | None = _option("--label", "TEXT", "A name to compare by.")
    model: str | None = _option(
        "--model",
        "MODEL",
        "FILE.py:factory, a .keras file, hf:NAME, timm:NAME or torchvision:NAME.",
    )
    task: str | None = _option("--task", "T", f"For a model: {_one_of(get_args(ModelTask))}")
    tokens: int | None = _option("--tokens", "N", "The length of a named model's input.")
    new_tokens: int | None = _option("--new-tokens", "N", "How many tokens to generate.")
    image_size: int | None = _option("--image-size", "N", "The side of a named model's images.")
    optimizer: str | None = _option("--optimizer", "O", _one_of(get_args(Optimizer)))
    lora_rank: int | None = _option("--lora", "RANK", "Train only LoRA adapters of this rank.")
    lora_modules: str | None = _option(
        "--lora-modules", "NAMES", "Layers to adapt, as in q_proj,v_proj. Default: all linear ones."
    )
    weights: str | None = _option(
        "--weights", "TYPE", "The weights' type in training: fp32 (mixed precision) or bf16."
    )
    quantize: str | None = _option(
        "--quantize", "BITS", f"The bits of a quantised weight: {_one_of(QUANTIZATIONS)}"
    )
    gradient_checkpointing: bool = _option(
        "--gradient-checkpointing", None, "Compute activations again, to save memory.", False
    )
    timeout_seconds: float | None = _option("--timeout", "SECONDS", "When to give up on a case.")
    verbose: bool = _option("--verbose", None, "Show what the workers print.", False)

    def __post_init__(self) -> None:
        self.profile = choose("profile", self.profile, PROFILES)
        for typed in _as_list(self.precisions):
            if found := _QUANTIZED_TYPE.fullmatch(str(typed).strip()):
                raise InputError(
                    f"{typed} is not a precision; `predict` takes --quantize {found[1]}"
                )
        for name, known in (
            ("workload", WORKLOADS),
            ("framework", get_args(Framework)),
            ("variant", get_args(Variant)),
            ("precision", get_args(Precision)),
        ):
            chosen = (choose(name, part, known) for part in _as_list(getattr(self, f"{name}s")))
            setattr(self, f"{name}s", list(dict.fromkeys(chosen)))
        devices = map(parse_device, _as_list(self.devices))
        self.devices = [kind if n is None else f"{kind}:{n}" for kind, n in devices]
        self.batch_sizes = _as_list(self.batch_sizes)
        for what, value, most in (
            ("the number of rounds", self.rounds, MAX_ROUNDS),
            ("the number of threads", self.threads, MAX_THREADS),
            ("the timeout in seconds", self.timeout_seconds, 10**6),
            ("the number of tokens", self.tokens, MAX_TOKENS),
            ("the number of new tokens", self.new_tokens, MAX_TOKENS),
            ("the image size", self.image_size, MAX_IMAGE_SIZE),
            ("the LoRA rank", self.lora_rank, MAX_LORA_RANK),
            *(("a batch size", size, MAX_BATCH) for size in self.batch_sizes),
        ):
            if value is not None and not 1 <= value <= most:
                raise InputError(f"{what} must be between 1 and {most:,}, not {value}")
        self.task = self.task and choose("task", self.task, get_args(ModelTask))
        self.optimizer = self.optimizer and choose("optimizer", self.optimizer, get_args(Optimizer))
        self.weights = self.weights and choose("type of weights", self.weights, WEIGHT_TYPES)
        if self.quantize is not None:
            self.quantize = choose("quantisation", str(self.quantize), QUANTIZATIONS)
        if self.lora_modules and not _LAYER_NAMES.fullmatch(self.lora_modules):
            raise InputError("--lora-modules takes up to 32 names of layers, as in q_proj,v_proj")
        if not self.model and (flags := self.flags_given(NAMED_MODEL_OPTIONS)):
            raise InputError(f"{flags[0]} goes with --model; the suite's workloads are fixed")
        check_label(self.label)
        self.label = self.label or None

    @property
    def cpu_only(self) -> bool:
        return {parse_device(device)[0] for device in self.devices} == {"cpu"}

    def selects(self, case: "CaseKey | SeriesKey") -> bool:
        """Whether a stored result has the chosen workload, framework, batch size and device."""
        devices = (case.device, f"{case.device}:{case.device_index}")
        return (
            (not self.workloads or case.workload in self.workloads)
            and (not self.frameworks or case.framework in self.frameworks)
            and (not self.batch_sizes or case.batch_size in self.batch_sizes)
            and (not self.devices or any(name in self.devices for name in devices))
        )

    def flags_given(self, names: Iterable[str]) -> list[str]:
        return [
            o.metadata["flag"] for o in fields(self) if o.name in names and getattr(self, o.name)
        ]

    def given(self) -> dict[str, Any]:
        """The options that are set, so that an older release can take them too."""
        return {name: value for name, value in vars(self).items() if value}

    def arguments(self) -> list[str]:
        """As the arguments of `benchsuite run`."""
        return [
            FLAGS[name] if value is True else f"{FLAGS[name]}={value}"
            for name, values in self.given().items()
            for value in (values if isinstance(values, list) else [values])
        ]


FLAGS: dict[str, str] = {option.name: option.metadata["flag"] for option in fields(RunOptions)}


def _as_list(given: Any) -> list[Any]:
    """Without repeats. Text may hold several names, separated by commas."""
    values = [given] if isinstance(given, (str, int)) else given or []
    parts = (value.split(",") if isinstance(value, str) else [value] for value in values)
    return list(dict.fromkeys(part for each in parts for part in each))


_CURRENCY = "$€£¥₹ "
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\2[0-9]{3})*)(?:(?!\2)[.,]([0-9]+))?")
_PLAIN = re.compile(r"[0-9]+|[0-9]*[.,][0-9]+")


def read_number(text: str, *, large: bool = False) -> float | None:
    """A typed number that is not negative: `50,000`, `$0.50`, `0,35`. None for anything else.

    `1,200` and `1.200` depend on the country. They are 1200 where the number is `large`, as a
    count or a purchase price is. Elsewhere a point marks decimals, and the comma is ambiguous.
    """
    typed = " ".join(text.split()).strip(_CURRENCY)
    if len(typed) > 24:
        return None
    if grouped := _GROUPED.fullmatch(typed):
        whole, mark, decimals = grouped.groups()
        if large or decimals or mark in "' " or whole.count(mark) > 1:
            return float(f"{whole.replace(mark, '')}.{decimals or 0}")
        return float(typed) if mark == "." else None
    return float(typed.replace(",", ".")) if _PLAIN.fullmatch(typed) else None


def whole_number(text: str, what: str, most: int) -> int:
    """A typed count."""
    number = read_number(text, large=True)
    if number is None or not number.is_integer() or not 1 <= number <= most:
        raise InputError(f"{what} must be a whole number from 1 to {most:,}")
    return int(number)
