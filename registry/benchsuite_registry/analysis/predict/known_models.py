"""Counts of well-known models from tools/count_models.py, for the app, which runs no model."""

from functools import cache
from importlib import resources

from pydantic import TypeAdapter

from benchsuite_runner.protocol import ModelCount

COUNTS = TypeAdapter(dict[str, list[ModelCount]])
COUNTS_FILE = resources.files("benchsuite_registry.analysis.predict") / "known_models.json"


@cache
def known_models() -> dict[str, list[ModelCount]]:
    """For each model, one count for each task and precision."""
    return COUNTS.validate_json(COUNTS_FILE.read_bytes())


def task_of(count: ModelCount) -> str:
    return "lora" if 0 < count.trained_weights < count.weights / 2 else count.task
