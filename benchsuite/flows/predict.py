"""Times a model here, and estimates it on the registry's machines."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchsuite.flows.explain import one_subject
from benchsuite_registry.analysis.predict.prediction import Host, memory_bytes, predictions
from benchsuite_registry.analysis.results.records import machine_of, timings_of, title_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.profiler import ModelProfiler
from benchsuite_runner.manager.recorder import Record, new_bundle
from benchsuite_runner.manager.rounds import Listener, run_rounds
from benchsuite_runner.options import Request


def predict(
    request: Request,
    samples: int | None,
    prices_per_hour: Mapping[str, float],
    reader: Reader,
    scratch: Path,
    listener: Listener,
) -> dict[str, Any]:
    machine, (key, *_), survey = one_subject(request, scratch)
    if survey is None or survey.batch_size != key.batch_size:
        survey = ModelProfiler(machine, scratch, request.timeout_seconds).describe(key)
    bundle = new_bundle(request, machine, None)
    assert bundle.plan and key.framework and key.batch_size
    bundle.plan.cases = [key]
    run_rounds(
        Record(bundle, machine), machine, scratch, listener, lambda: None, request.timeout_seconds
    )
    (case,), (here,) = bundle.cases, timings_of(bundle)
    if case.status != "ok":
        raise InputError(f"{key.workload} could not be timed here: {case.status}: {case.reason}")

    rows = [
        *reader.view("machines"),
        {**machine_of(bundle)._asdict(), **bundle.fingerprint.summary()},
    ]
    hosts = {
        row["machine_id"]: Host(
            title_of(row["machine"], row["label"]),
            row["memory_gib"],
            dict(zip(row["gpu_models"] or (), row["gpu_memory_mib"] or (), strict=True)),
            prices_per_hour.get(row["machine_id"]),
        )
        for row in rows
    }
    steps = math.ceil(samples / key.batch_size) if samples else case.steps_per_epoch
    timings = reader.stock_timings(key.framework)
    found = predictions(here, survey, steps, timings, hosts)
    answered = {prediction.machine_id for prediction in found}
    has_suite = (
        sum(t.machine_id == here.machine_id and t.device == here.device for t in timings) > 5
    )
    return {
        **here.job._asdict(),
        "steps_per_epoch": steps,
        "memory_bytes": memory_bytes(survey),
        "predictions": [dataclasses.asdict(prediction) for prediction in found],
        "no_answer": [
            {"machine_id": machine_id, "machine": host.title}
            for machine_id, host in hosts.items()
            if machine_id not in answered
        ],
        "warnings": ["this machine has no standard run to predict from; `benchsuite run` makes one"]
        * (not has_suite),
    }
