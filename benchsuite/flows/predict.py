"""Times a model here, and estimates its time on the registry's machines."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from benchsuite.flows.explain import model_cases
from benchsuite.flows.predict_on import predict_on_devices
from benchsuite.flows.run import worker_folder
from benchsuite.render.predict import prediction_lines
from benchsuite.results import PredictResult
from benchsuite_registry.analysis.predict.extrapolation import LEAST_ROWS
from benchsuite_registry.analysis.predict.prediction import (
    OWNED_HOURS,
    TargetMachine,
    memory_bytes,
    predictions,
    with_tokens,
)
from benchsuite_registry.analysis.results.records import machine_of, timings_of, title_of
from benchsuite_registry.analysis.scale.public_tables import PUBLIC_TABLES
from benchsuite_registry.lookup import select
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.hardware.identity import configuration_id
from benchsuite_runner.manager.profiler import ModelProfiler
from benchsuite_runner.manager.recorder import start_run
from benchsuite_runner.manager.rounds import Listener, run_rounds
from benchsuite_runner.options import RunOptions

_NO_RUN = (
    "this machine has no standard run to predict from; `benchsuite run` makes one, and "
    "`--on NAME` needs none"
)


def predict(
    options: RunOptions,
    on: Sequence[str],
    samples: int | None,
    price_per_hour: Mapping[str, float],
    purchase_price: Mapping[str, float],
    store: Store,
    listener: Listener,
) -> PredictResult:
    reader = store.reader()
    hourly = {name: price / OWNED_HOURS for name, price in purchase_price.items()}
    if on:
        return predict_on_devices(
            options, on, samples, {**hourly, **price_per_hour}, store, listener
        )
    prices = {select(reader, n).machine_id: p for n, p in {**hourly, **price_per_hour}.items()}
    with worker_folder(options, listener) as scratch:
        machine, (planned, *_), profile = model_cases(options, scratch)
        timings = reader.stock_timings(planned.framework)
        this_device = configuration_id(machine.fingerprint), planned.key.device
        own = [timing for timing in timings if (timing.machine_id, timing.device) == this_device]
        if len(own) < LEAST_ROWS:
            listener.notice(f"Warning: {_NO_RUN}")
        if profile is None or profile.batch_size != planned.key.batch_size:
            profile = ModelProfiler(scratch, options.timeout_seconds).describe(planned)
        recorder = start_run(options, machine, [planned])
        run_rounds(recorder, scratch, listener, options.timeout_seconds)
        bundle = recorder.bundle
        (case,), (here,) = bundle.cases, timings_of(bundle)
        if here.log_mean is None:
            raise InputError(f"cannot time {case.workload} here: {case.status}: {case.reason}")

    this = {**machine_of(bundle)._asdict(), **bundle.fingerprint.summary()}
    targets = {
        row["machine_id"]: TargetMachine(
            title_of(row["machine"], row["label"]),
            row["memory_gib"],
            dict(zip(row["gpu_models"] or (), row["gpu_memory_mib"] or (), strict=True)),
            prices.get(row["machine_id"]),
        )
        for row in (*reader.view("machines"), this)
    }
    steps = math.ceil(samples / profile.batch_size) if samples else case.steps_per_epoch
    found = with_tokens(predictions(here, profile, steps, timings, targets), case)
    answered = {prediction.machine_id for prediction in found}
    in_public_tables = {m.machine_id for m in reader.machines() if m.source in PUBLIC_TABLES}
    document = {
        **here.job._asdict(),
        "steps_per_epoch": steps,
        "memory_bytes": memory_bytes(profile),
        "predictions": [dataclasses.asdict(prediction) for prediction in found],
        "no_answer": [
            {"machine_id": machine_id, "machine": target.title}
            for machine_id, target in targets.items()
            if machine_id not in answered | in_public_tables
        ],
        "warnings": [_NO_RUN] if len(own) < LEAST_ROWS else [],
    }
    return PredictResult(document, list(prediction_lines(document)), found)
