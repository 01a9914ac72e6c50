"""The published tables whose figures ship in `data/public-timings`."""

from typing import NamedTuple


class PublicTable(NamedTuple):
    """`setup_sd` is how far a device's speed there may lie from its usual one, as a logarithm."""

    licence: str
    credit: str
    commit: str
    setup_sd: float
    figure_sd: float


PUBLIC_TABLES = {
    # Seven years of software.
    "lamikr/pytorch-gpu-benchmark": PublicTable(
        "MIT", "Jaehun Ryu, lamikr and contributors", "43d16131b692", 0.25, 0.15
    ),
    "xiaoran007/GPU-Insights": PublicTable(
        "BSD-3-Clause", "xiaoran007", "f4f228e05b14", 0.12, 0.12
    ),
    "ml-energy/zeus": PublicTable("Apache-2.0", "The Zeus authors", "75a8b9398034", 0.2, 0.2),
    # Single operations only stand in for training.
    "TristanBilot/mlx-benchmark": PublicTable(
        "MIT", "Tristan Bilot and contributors", "85c5376324ea", 0.25, 0.3
    ),
}
