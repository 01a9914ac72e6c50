"""The counted work of the suite's networks, and of the two jobs that define the speed score."""

from functools import cache
from importlib import resources
from typing import NamedTuple

from pydantic import TypeAdapter

from benchsuite_registry.analysis.scale.components import STRICT_FP32, FloatArray, amounts_of
from benchsuite_runner.protocol import NOTHING, Linear, PassCount
from benchsuite_runner.suite.workloads import WORKLOADS

JOBS_FILE = resources.files("benchsuite_registry.analysis.scale") / "jobs.json"
# The batches of the score's ResNet-50 and BERT-base, on each card.
_IMAGE_BATCH, _TEXT_BATCH = 128, 32

_PROBE_WORK = Linear(1e9, 0)
_PROBES = {
    "FLOP/s": PassCount(NOTHING, _PROBE_WORK, NOTHING, 0),
    "B/s": PassCount(NOTHING, NOTHING, _PROBE_WORK, 0),
}


class CountedJob(NamedTuple):
    work: PassCount
    gradient_bytes: float

    def amounts(self, batch_size: int, precision: str) -> FloatArray:
        return amounts_of(self.work, batch_size, precision, self.gradient_bytes > 0)


COUNTED_JOBS = TypeAdapter(dict[str, CountedJob])


class TimedJob(NamedTuple):
    """What a stored result timed."""

    workload: str
    framework: str | None
    batch_size: int | None
    precision: str | None
    is_measured: bool

    @property
    def arithmetic(self) -> str:
        """A report is taken to use its framework's defaults. TensorFlow's allow TF32 everywhere."""
        if self.precision not in ("fp32", None):
            return str(self.precision)
        if self.is_measured:
            return STRICT_FP32
        return "tf32" if self.framework == "tensorflow" else "fp32"


@cache
def _counted_jobs() -> dict[str, CountedJob]:
    return COUNTED_JOBS.validate_json(JOBS_FILE.read_bytes())


def counted_job(name: str, precision: str) -> CountedJob | None:
    """As PyTorch runs it, which stands in for TensorFlow too. 16 bits are mixed precision."""
    return _counted_jobs().get(f"{name} {'half' if precision in ('fp16', 'bf16') else 'fp32'}")


def score_jobs(precision: str, fuses_attention: bool) -> list[tuple[CountedJob, int]]:
    """Each with its batch size."""
    text = "bert-base" if fuses_attention else "bert-base unfused"
    sizes = {"resnet50": _IMAGE_BATCH, text: _TEXT_BATCH}
    return [(job, size) for name, size in sizes.items() if (job := counted_job(name, precision))]


def scored_workloads() -> list[str]:
    """The workloads whose results say how fast a device is."""
    return ["matmul", "membw", *networks()]


def networks() -> list[str]:
    return [name for name in WORKLOADS if f"{name} fp32" in _counted_jobs()]


def amounts_of_timed(job: TimedJob) -> FloatArray | None:
    """None where the work is not known."""
    if unit := WORKLOADS[job.workload].rate_unit:
        return amounts_of(_PROBES[unit], 1, job.arithmetic, trains=False)
    counted = counted_job(job.workload, job.arithmetic)
    if counted is None or job.batch_size is None:
        return None
    return counted.amounts(job.batch_size, job.arithmetic)
