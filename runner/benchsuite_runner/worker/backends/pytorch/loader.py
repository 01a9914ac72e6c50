"""The input pipeline: Pillow behind a `DataLoader`."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchsuite_runner.protocol import CaseSpec

_MAX_WORKERS = 8
_ENDLESS = 2**30


class ImageDataset:
    def __init__(self, jpegs: list[bytes], side: int) -> None:
        self._jpegs, self._side = jpegs, side

    def __len__(self) -> int:
        return _ENDLESS

    def __getitem__(self, index: int) -> Any:
        image = Image.open(io.BytesIO(self._jpegs[index % len(self._jpegs)])).convert("RGB")
        resized = image.resize((self._side, self._side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(resized)).permute(2, 0, 1).contiguous().float().div_(255)


def loader(case: CaseSpec, jpegs: list[bytes], threads: int) -> tuple[Iterator[Any], int]:
    workers = min(threads, _MAX_WORKERS) if case["recipe"].get("loader_workers") else 0
    dataset = ImageDataset(jpegs, case["workload"]["side"])
    batches = torch.utils.data.DataLoader(dataset, case["batch_size"], num_workers=workers)
    return iter(batches), max(workers, 1)
