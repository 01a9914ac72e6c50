"""Seeded JPEGs with about the detail of photographs, and the check that one was decoded."""

import io

import numpy as np
from PIL import Image

from benchsuite_runner.protocol import Definition
from benchsuite_runner.worker import checks, seeded
from benchsuite_runner.worker.seeded import Array

# Decoders and resizers differ in rounding and filtering, so only coarse means are compared.
_CELLS, _TOLERANCE = 8, 0.05


def seeded_image(definition: Definition, number: int) -> Image.Image:
    width, height, seed = definition["width"], definition["height"], definition["seed"]
    colours = (128 + seeded.uniform([seed, number, 0], [9, 12, 3], 100)).astype(np.uint8)
    smooth = Image.fromarray(colours).resize((width, height), Image.Resampling.BILINEAR)
    grain = seeded.uniform([seed, number, 1], [height, width, 1], 12)
    return Image.fromarray((np.asarray(smooth) + grain).astype(np.uint8))


def jpegs(definition: Definition) -> list[bytes]:
    files = [io.BytesIO() for _ in range(definition["images"])]
    for number, file in enumerate(files):
        seeded_image(definition, number).save(file, "JPEG", quality=definition["quality"])
    return [file.getvalue() for file in files]


def check_first_image(definition: Definition, image: Array) -> None:
    cell = definition["side"] // _CELLS
    wanted = seeded_image(definition, 0).resize((_CELLS, _CELLS), Image.Resampling.BOX)
    means = image.reshape(_CELLS, cell, _CELLS, cell, 3).mean(axis=(1, 3))
    checks.check_close(means, np.asarray(wanted) / 255, _TOLERANCE)
