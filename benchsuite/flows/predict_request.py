"""What `predict` was asked, and its answer where the work is known. This starts no worker."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from benchsuite_registry.analysis.predict.answer import Answer, Targets, answer_for
from benchsuite_registry.analysis.predict.fitting import AddedOptions, changed
from benchsuite_registry.analysis.predict.known_models import workload_count
from benchsuite_registry.analysis.predict.memory import job_memory
from benchsuite_registry.analysis.predict.target import ModelJob
from benchsuite_registry.reports import prediction_text
from benchsuite_registry.services.targets import targets_named, with_prices
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.errors import InputError
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import Framework, ModelCount
from benchsuite_runner.suite.digests import workload_digest
from benchsuite_runner.suite.workloads import WORKLOADS, Workload


@dataclasses.dataclass(frozen=True)
class PredictRequest:
    """The devices and their prices are by name."""

    on: Sequence[str] = ()
    samples: int | None = None
    price_per_hour: Mapping[str, float] = dataclasses.field(default_factory=dict)
    purchase_price: Mapping[str, float] = dataclasses.field(default_factory=dict)
    details: bool = False

    def priced(self, reader: Reader, targets: Targets) -> Targets:
        return with_prices(reader, targets, self.price_per_hour, self.purchase_price)


def check_sizes(options: RunOptions, request: PredictRequest) -> None:
    if len(options.batch_sizes) > 1 or len(options.precisions) > 1:
        raise InputError("name one batch size and one precision")
    if request.samples is not None and request.samples < 1:
        raise InputError(f"an epoch must have 1 sample or more, not {request.samples}")


def check_model(options: RunOptions, request: PredictRequest) -> None:
    if len(options.workloads) + bool(options.model) != 1:
        raise InputError(
            "name one job: --workload W, --model such as hf:NAME or FILE.py:factory, "
            "--script FILE or --trace FILE"
        )
    if options.devices and request.on:
        raise InputError("--device does not go with --on; write --on NAME@device=cpu")
    check_sizes(options, request)
    if not options.model and WORKLOADS[options.workloads[0]].network is None:
        raise InputError(f"{options.workloads[0]} has no network; `benchsuite run` measures it")


def workload_answer(options: RunOptions, request: PredictRequest, reader: Reader) -> Answer | None:
    """For a network of the suite in PyTorch on named devices, from its shipped counts."""
    check_model(options, request)
    model = workload_count(options)
    if not (model and request.on) or "tensorflow" in options.frameworks[:1]:
        return None

    def look_up(wanted: Mapping[AddedOptions, set[str]]) -> dict[AddedOptions, ModelCount]:
        return {each: count for each in wanted if (count := workload_count(changed(options, each)))}

    job = model_job(model, WORKLOADS[options.workloads[0]], "torch", request.samples)
    targets = request.priced(reader, targets_named(reader, request.on, files=True))
    return answer_for(job, options, targets, look_up)


def model_job(
    model: ModelCount, workload: Workload, framework: Framework, samples: int | None
) -> ModelJob:
    size, is_named = model.batch_size, "named" in workload.options
    steps = workload.steps_per_epoch(size)
    digest = workload.options.get("digest") or workload_digest(
        workload.name, "stock", framework, "cpu"
    )
    samples = samples or model.epoch_samples or (steps and steps * size)
    # `run` never quantises, so none of its results is of a quantised job.
    same = None if is_named and model.weight_bits else digest
    return ModelJob(model, size, samples, framework, same, is_named)


def answer_json(workload: str, answer: Answer) -> dict[str, Any]:
    job, first = answer.job, next(iter(answer.targets))
    hidden = ("steps", "alternatives", "per_token", "notes")
    return {
        "workload": workload,
        "framework": job.framework,
        "batch_size": job.batch_size,
        "steps_per_epoch": job.samples and -(-job.samples // job.batch_size),
        "memory_bytes": job_memory(job.model, job.batch_size, first).needed,
        "model": {name: value for name, value in vars(job.model).items() if name not in hidden},
        "answer": prediction_text.headline(answer),
        "predictions": [dataclasses.asdict(prediction) for prediction in answer.predictions],
        "no_answer": [each._asdict() for each in answer.targets.no_answer],
        "warnings": prediction_text.notes(answer),
    }
