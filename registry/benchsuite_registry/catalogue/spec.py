"""The specifications of a GPU or a CPU. Rates are the makers' peaks, which no program reaches."""

import re
from dataclasses import dataclass
from functools import lru_cache

CATALOGUE_PREFIX = "catalogue-"


@lru_cache(8192)
def catalogue_id(name: str) -> str:
    return CATALOGUE_PREFIX + "-".join(re.findall(r"\w+", name.lower().replace("×", "x")))


@dataclass(frozen=True)
class GpuSpec:
    """`flops` is the fp32 rate of the plain cores, and each factor is a multiple of it.

    `tf32_factor` and `half_factor` are the dense rates of the matrix units, if it has any.
    `fp32_matrix_factor` is above 1 where those also take true fp32, and `plain_half_factor` where
    the plain cores pack two fp16 operations into one. `memory_gib` is the usual one of the
    `memory_sizes` that were sold; where memory is shared with the CPU it is the largest.
    `link_bytes_per_second` is NVLink's or Infinity Fabric's, in one direction. On a board with
    several `dies`, PyTorch sees each as a GPU, and every figure is that of one.
    """

    name: str
    maker: str
    architecture: str
    flops: float
    bytes_per_second: float | None
    memory_gib: float | None
    year: int
    tf32_factor: float | None = None
    half_factor: float | None = None
    fp32_matrix_factor: float = 1.0
    plain_half_factor: float = 1.0
    has_bf16: bool = False
    watts: float | None = None
    compute_capability: float | None = None
    is_laptop: bool = False
    shares_memory: bool = False
    memory_sizes: tuple[float, ...] = ()
    chip: str = ""
    cache_bytes: float | None = None
    link_bytes_per_second: float | None = None
    dies: int = 1

    @property
    def device(self) -> str:
        """PyTorch's name for it. ROCm builds call AMD's cards `cuda`."""
        return {"Apple": "mps", "Intel": "xpu"}.get(self.maker, "cuda")

    @property
    def machine_id(self) -> str:
        return catalogue_id(self.name)


@dataclass(frozen=True)
class CpuSpec:
    """`flops` is the fp32 rate of all cores, at a clock that they can hold together.

    `cores` include the `efficiency_cores`. `half_factor` is the bf16 rate as a multiple of `flops`.
    `is_estimated` marks figures from a fingerprint: of an unknown model, or of some of its cores.
    """

    name: str
    maker: str
    architecture: str
    cores: int
    efficiency_cores: int
    flops: float
    bytes_per_second: float
    year: int | None = None
    watts: float | None = None
    half_factor: float | None = None
    is_estimated: bool = False
    threads: int | None = None

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def has_bf16(self) -> bool:
        return self.half_factor is not None

    @property
    def machine_id(self) -> str:
        return catalogue_id(self.name)


Spec = GpuSpec | CpuSpec


@dataclass(frozen=True)
class NamedDevice:
    """What a name means: a CPU, or one or several GPUs of a model. `memory_gib` is that of each.

    `notes` say what else the name could have meant, and `memory_notes` which other sizes.
    """

    spec: Spec
    count: int = 1
    memory_gib: float | None = None
    memory_is_assumed: bool = False
    service: str | None = None
    notes: tuple[str, ...] = ()
    memory_notes: tuple[str, ...] = ()

    @property
    def device(self) -> str:
        return self.spec.device

    @property
    def title(self) -> str:
        return self._name + (f" ({self.service})" if self.service else "")

    @property
    def machine_id(self) -> str:
        return self.spec.machine_id if self._name == self.spec.name else catalogue_id(self._name)

    @property
    def _name(self) -> str:
        name = self.spec.name if self.count == 1 else f"{self.count}× {self.spec.name}"
        usual = self.spec.memory_gib if isinstance(self.spec, GpuSpec) else None
        return name if self.memory_gib in (None, usual) else f"{name}, {self.memory_gib:g} GB"
