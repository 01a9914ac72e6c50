"""One GPU's specifications. Rates are the makers' peaks, which no program reaches."""

import re
from dataclasses import dataclass

CATALOGUE_PREFIX = "catalogue-"


@dataclass(frozen=True)
class GpuSpec:
    """`flops` is the fp32 rate. The two factors are the tensor cores' rates, as multiples of it."""

    name: str
    maker: str
    architecture: str
    flops: float
    bytes_per_second: float | None
    memory_gib: float | None
    year: int
    tf32_factor: float | None = None
    half_factor: float | None = None

    @property
    def device(self) -> str:
        """PyTorch's name for it. ROCm builds call AMD's cards `cuda`."""
        return {"Apple": "mps", "Intel": "xpu"}.get(self.maker, "cuda")

    @property
    def machine_id(self) -> str:
        return CATALOGUE_PREFIX + "-".join(re.findall(r"\w+", self.name.lower()))
