"""One spelling for each CPU and GPU model."""

import re
import unicodedata

_MARKS = re.compile(r"\((?:r|tm|c)\)|[®™]", re.IGNORECASE)
_CPU_NOISE = re.compile(
    r"\b\d{1,2}(?:st|nd|rd|th) Gen\b|\b(?:\d{1,3}|Dual|Quad|Six|Eight|Twelve|Sixteen)-Cores?\b"
    r"|\b(?:Processor|CPU)\b|\b(?:with|w/) Radeon.*|\((?:architected|raw)\)|, altivec supported",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"@ ?[\d.]+ ?(?:G ?H ?z|G)?\.{0,3}$", re.IGNORECASE)
_MAKERS_WORDS = {"intel", "amd", "apple", "nvidia", "geforce", "tesla", "core", "genuine", "gpu"}
_ARCHITECTURES = {"amd64": "x86_64", "x64": "x86_64", "arm64": "aarch64"}


def tidy(text: str) -> str:
    return " ".join(text.split())


def short_cpu_name(model: str) -> str:
    """Without trade marks and clock. The clock stays where it is all that names a cloud CPU."""
    name = tidy(_CPU_NOISE.sub(" ", _MARKS.sub(" ", model)))
    without_clock = tidy(_CLOCK.sub("", name))
    return (without_clock if re.search(r"\d", without_clock) else name) or model


def names_only_a_family(model: str) -> bool:
    """Hypervisors give many generations one name, such as `AMD EPYC` or `Xeon @ 2.00GHz`."""
    return not re.search(r"\d", _CLOCK.sub("", short_cpu_name(model)))


def short_gpu_name(model: str) -> str:
    return tidy(re.sub(r"^NVIDIA ", "", _MARKS.sub(" ", model), flags=re.IGNORECASE)) or model


def words(text: str) -> list[str]:
    """Lower-case runs of letters and digits, in any script."""
    folded = unicodedata.normalize("NFKC", text.replace("×", "x")).casefold()
    return re.findall(r"[^\W_]+", folded)


def model_key(model: str) -> str:
    """The same for every spelling of one CPU or GPU model."""
    parts = words(short_cpu_name(model))
    return "".join(part for part in parts if part not in _MAKERS_WORDS) or "".join(parts)


def architecture_name(machine: str) -> str:
    return _ARCHITECTURES.get(machine.lower(), machine.lower())
