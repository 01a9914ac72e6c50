"""The Python API. A call returns its command's JSON, or a typed result that has `to_json`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from benchsuite.flows import ab as ab_flow
from benchsuite.flows import describe
from benchsuite.flows import doctor as doctor_flow
from benchsuite.flows import explain as explain_flow
from benchsuite.flows import predict as predict_flow
from benchsuite.flows.ab_request import SIDE_OPTIONS, side_requests
from benchsuite.flows.download import items_named
from benchsuite.flows.explain_script import script_target
from benchsuite.flows.profile import BlockProfiler
from benchsuite.flows.run import measure, store_run
from benchsuite.render.terminal import say
from benchsuite.results import AbResult, DoctorResult, ExplainResult, PredictResult
from benchsuite_registry import placing, service
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.files import data_folder
from benchsuite_runner.host_id import existing_host_id
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.manager.user_model import factory_reference
from benchsuite_runner.options import NAMED_MODEL_OPTIONS, RunOptions

Json = dict[str, Any]
# `FILE.py:factory`, a Keras file, a name such as `hf:NAME`, or the factory itself.
ModelSource = str | Path | Callable[[], object]


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


class _Warner(Listener):
    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose

    def notice(self, text: str) -> None:
        _warn(text)

    def info(self, text: str) -> None:
        if self._verbose:
            say(text)


def _options(model: ModelSource | None = None, **values: Any) -> RunOptions:
    return RunOptions(
        model=factory_reference(model) if callable(model) else str(model) if model else None,
        **values,
    )


def _named_options(given: dict[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - set(NAMED_MODEL_OPTIONS):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return given


def fingerprint(root: str | Path | None = None) -> Json:
    """This machine's hardware, or that of a copy of /proc and /sys in `root`."""
    return describe.fingerprint_json(describe.fingerprint_of(Path(root) if root else None))


def workloads() -> list[Json]:
    return describe.workloads_json()


def run(
    *,
    profile: str = "standard",
    workloads: Sequence[str] = (),
    frameworks: Sequence[str] = (),
    devices: Sequence[str] = (),
    batch_sizes: Sequence[int] = (),
    variants: Sequence[str] = (),
    precisions: Sequence[str] = (),
    rounds: int | None = None,
    threads: int | None = None,
    label: str | None = None,
    model: ModelSource | None = None,
    task: str | None = None,
    tokens: int | None = None,
    new_tokens: int | None = None,
    image_size: int | None = None,
    optimizer: str | None = None,
    lora_rank: int | None = None,
    timeout_seconds: float | None = None,
    verbose: bool = False,
    out: str | Path | None = None,
    resume: bool = False,
    ingest: bool = True,
    registry: str | Path | None = None,
) -> Json:
    """Measure this machine. On Ctrl-C it keeps what was measured, then raises as usual."""
    given = locals()
    options = _options(**{option.name: given[option.name] for option in fields(RunOptions)})
    store = Store(registry, _warn) if ingest else None
    finished = measure(options, Path(out) if out else None, resume, _Warner(verbose))
    if store:
        store_run(finished, store)
    if not finished.bundle.complete:
        raise KeyboardInterrupt
    return describe.run_json(finished.bundle, finished.path, finished.log)


def ab(
    a: ModelSource,
    b: ModelSource | None = None,
    *,
    seconds: float = 120,
    to_end: bool = False,
    **options: Sequence[str | int] | str | int,
) -> AbResult:
    """Time two workloads, models or scripts in turns.

    `options` are python, env, rev, framework, device, batch, variant, precision, threads, task,
    tokens, image_size, optimizer and lora: each one value, or a list of A's and B's.
    """
    if unknown := options.keys() - set(SIDE_OPTIONS):
        raise InputError(f"ab has no option {min(unknown)}; choose from {', '.join(SIDE_OPTIONS)}")
    given: dict[str, Any] = {
        name: value if isinstance(value, (list, tuple)) else [value]
        for name, value in options.items()
    }
    first, second = (factory_reference(x) if callable(x) else str(x or "") for x in (a, b))
    requests = side_requests(first, second or None, given)
    return ab_flow.ab(requests, seconds, to_end, None, False, _Warner())


def doctor(
    name: str | Path | None = None,
    *,
    framework: str | None = None,
    device: str | None = None,
    registry: str | Path | None = None,
) -> DoctorResult:
    """Check this setup, or that of a bundle file or a stored run."""
    options = _options(frameworks=framework, devices=device)
    return doctor_flow.doctor(
        str(name) if name else None, options, Store(registry, _warn), _Warner()
    )


def explain(
    *sides: str | Path,
    workload: str | None = None,
    model: ModelSource | None = None,
    script: str | Path | None = None,
    module: str | None = None,
    arguments: Sequence[str] = (),
    python: str | Path | None = None,
    seconds: float | None = 90,
    framework: str | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    remedies: bool = True,
    timeout_seconds: float | None = None,
    registry: str | Path | None = None,
    precision: str | None = None,
    **named: Any,
) -> ExplainResult:
    """Say why a workload, a model or a script is slow here, or why stored `sides` differ.

    For a `script` or a `module` the result is a `ScriptResult`; `seconds=None` watches to the end.
    """
    options = _options(
        model,
        workloads=workload,
        frameworks=framework,
        devices=device,
        batch_sizes=batch_size,
        timeout_seconds=timeout_seconds,
        precisions=precision,
        **_named_options(named),
    )
    watched = script_target(script, module, arguments, python, seconds)
    target = explain_flow.ExplainTarget(list(map(str, sides)), watched, remedies)
    return explain_flow.explain(target, options, Store(registry, _warn), _Warner())


def profile(*, show: bool = True) -> BlockProfiler:
    """`with benchsuite.profile() as profiler:` explains the time of the block, in this process.

    The report is printed when the block ends, and kept as `profiler.result`.
    """
    return BlockProfiler(show)


def predict(
    *,
    workload: str | None = None,
    model: ModelSource | None = None,
    framework: str | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    samples: int | None = None,
    price_per_hour: Mapping[str, float] | None = None,
    purchase_price: Mapping[str, float] | None = None,
    rounds: int | None = None,
    timeout_seconds: float | None = None,
    registry: str | Path | None = None,
    on: str | Sequence[str] = (),
    precision: str | None = None,
    **named: Any,
) -> PredictResult:
    """Estimate a model on the devices of `on`, or else time it here and estimate it elsewhere.

    Prices are by name. `named` are a named model's options, as `run` has them.
    """
    options = _options(
        model,
        workloads=workload,
        frameworks=framework,
        devices=device,
        batch_sizes=batch_size,
        rounds=rounds,
        timeout_seconds=timeout_seconds,
        precisions=precision,
        **_named_options(named),
    )
    names = [on] if isinstance(on, str) else on
    prices = price_per_hour or {}, purchase_price or {}
    return predict_flow.predict(options, names, samples, *prices, Store(registry, _warn), _Warner())


class Registry:
    """A registry folder, made with the reference data on first use."""

    def __init__(self, path: str | Path | None = None) -> None:
        self._store = Store(path, _warn)

    def ingest(self, *paths: str | Path) -> list[Json]:
        """One receipt for each bundle, in files or at URLs. A refused one stops no other."""
        return [asdict(receipt) for receipt in self._store.ingest(items_named(paths))]

    def machines(self) -> list[Json]:
        return self._store.reader().view("machines")

    def sql(self, query: str) -> list[Json]:
        return service.answer_of(self._store, query).records()

    def rank(self, workload: str | None = None) -> Json:
        host_id = existing_host_id(data_folder())
        return placing.ranking_of(self._store.reader(), host_id, workload).to_json()

    def compare(self, a: str | Path, b: str | Path, *more: str | Path) -> Json:
        names = [str(name) for name in (a, b, *more)]
        return service.comparison_of(self._store.reader(), names, files=True).to_json()
