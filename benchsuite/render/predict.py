"""The table of `predict`."""

from collections.abc import Iterator
from typing import Any

from benchsuite.render.terminal import table
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.formatting import duration


def prediction_lines(result: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{result['workload']} in {result['framework']}, batch {result['batch_size']}; "
        f"it needs roughly {formatting.rate(result['memory_bytes'], 'B')}"
    )
    rows = [
        (
            row["machine"],
            row["device"],
            duration(row["step_seconds"]),
            row["low"] and f"{duration(row['low'])} to {duration(row['high'])}",
            duration(row["epoch_seconds"]),
            {True: "yes", False: "no", None: "unsure"}[row["fits_in_memory"]],
            row["epoch_cost"] and formatting.figure(row["epoch_cost"]),
            row["basis"],
        )
        for row in result["predictions"]
    ]
    headers = ("Machine", "Device", "Step", "Interval", "Epoch", "Fits", "Cost", "Basis")
    yield from table(headers, rows)
    for row in result["predictions"]:
        if row["basis"] == "measured here":
            rates = row["samples_per_second"], row["tokens_per_second"], row["first_token_seconds"]
            yield f"Here: {formatting.throughput(*rates)}."
    if result["steps_per_epoch"] is None:
        yield "--samples gives an epoch's time and cost."
    if result["no_answer"]:
        machines = formatting.count(len(result["no_answer"]), "machine")
        yield f"No estimate for {machines}: too few workloads were measured both there and here."
        yield "--on NAME gives an estimate for any of them, or for any GPU."
