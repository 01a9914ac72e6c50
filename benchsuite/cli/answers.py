"""`doctor`, `explain` and `predict`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from benchsuite.cli.options import AsJson, RegistryFolder, open_store
from benchsuite.render.terminal import say, show, show_json
from benchsuite_runner.errors import InputError

if TYPE_CHECKING:
    from benchsuite_registry.store.queries import Reader
    from benchsuite_runner.options import Request

Framework = Annotated[str | None, typer.Option(metavar="F", help="torch or tensorflow.")]
Device = Annotated[str | None, typer.Option(metavar="D", help="cpu, cuda, cuda:N, mps or xpu.")]
Workload = Annotated[str | None, typer.Option(metavar="W", help="A network of the suite.")]
Model = Annotated[
    str | None, typer.Option(metavar="FILE.py:factory", help="Or a .keras or .h5 file.")
]
Batch = Annotated[int | None, typer.Option(metavar="N", help="In place of the model's own.")]
Timeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="When to give up on the model.")
]
Prices = list[str] | None


def _request(
    framework: str | None,
    device: str | None,
    workload: str | None = None,
    batch: int | None = None,
    **more: Any,
) -> "Request":
    from benchsuite_runner.options import make_request

    lists = {
        "frameworks": framework,
        "devices": device,
        "workloads": workload,
        "batch_sizes": batch,
    }
    chosen: dict[str, Any] = {key: [value] for key, value in lists.items() if value is not None}
    return make_request(**chosen, **more)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    from benchsuite.cli.running import stopping_once
    from benchsuite.flows import bundle_file
    from benchsuite_runner.manager.logs import WorkerFolder

    log = bundle_file.log_beside(bundle_file.results_folder() / bundle_file.new_name())
    with stopping_once(), WorkerFolder(log) as folder:
        yield folder.path
    if folder.saved_log:
        say(f"A worker failed. Its log is {folder.saved_log}")


def doctor(
    name: Annotated[
        str | None, typer.Argument(help="A bundle file or a stored run to judge.")
    ] = None,
    framework: Framework = None,
    device: Device = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Say whether this setup is healthy, or that of someone else's bundle."""
    from benchsuite.flows.doctor import examine
    from benchsuite.flows.run import inspect_machine
    from benchsuite.render.answers import diagnosis_lines
    from benchsuite_registry.analysis.doctor.diagnosis import diagnose
    from benchsuite_registry.service import latest_bundle, setup_context
    from benchsuite_runner.schema.evidence import ProbeResults

    store, request = open_store(registry), _request(framework, device)
    if name:
        setup = setup_context(store.reader(), ProbeResults(latest_bundle(store, name, files=True)))
    else:
        with _scratch() as scratch:
            machine = inspect_machine(request.frameworks, scratch)
            setup = examine(machine, request, store.reader(), scratch, say)
    diagnosis = diagnose(setup)
    if as_json:
        show_json(diagnosis.to_json())
    else:
        show(diagnosis_lines(diagnosis))


def explain(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[A B... | -- ARGS]", help="Sides, or the script's arguments."),
    ] = None,
    workload: Workload = None,
    model: Model = None,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="ScriptTrace this script.")
    ] = None,
    framework: Framework = None,
    device: Device = None,
    batch: Batch = None,
    no_remedies: Annotated[bool, typer.Option("--no-remedies", help="Skip trying them.")] = False,
    seconds: Annotated[
        float, typer.Option(min=1, max=86400, help="How long to watch a script.")
    ] = 90,
    timeout: Timeout = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Say why a model or a script is slow here, or why one stored machine beats another."""
    from benchsuite.flows.explain import explain_model, explain_script
    from benchsuite.render.answers import explanation_lines

    request = _request(framework, device, workload, batch, model=model, timeout_seconds=timeout)
    if (model and (script or words)) or (script and workload):
        raise InputError("explain one thing: --workload, --model, --script, or two stored sides")
    reader = open_store(registry).reader()
    if words and not script:
        _explain_stored(reader, words, request, as_json)
        return
    with _scratch() as scratch:
        if script:
            found = explain_script(script, words or [], seconds, request, reader, scratch, say)
        else:
            found = explain_model(request, not no_remedies, reader, scratch, say)
    if as_json:
        show_json(found.to_json())
    else:
        show(explanation_lines(found))


def _explain_stored(reader: "Reader", sides: list[str], request: "Request", as_json: bool) -> None:
    from benchsuite.render.answers import reason_lines
    from benchsuite_registry.analysis.explain.reasons import reasons
    from benchsuite_registry.service import comparison_of

    found = reasons(comparison_of(reader, sides, files=True))
    found = [r for r in found if not request.workloads or r.row.a.workload in request.workloads]
    bounds = {reason.bound for reason in found}
    if as_json:
        bound = bounds.pop() if len(bounds) == 1 else None
        show_json({"bound": bound, "findings": [reason.to_json() for reason in found]})
    else:
        show(reason_lines(found))


def predict(
    workload: Workload = None,
    model: Model = None,
    framework: Framework = None,
    device: Device = None,
    batch: Batch = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10**12, help="In one epoch.")
    ] = None,
    price_per_hour: Annotated[
        Prices, typer.Option(metavar="NAME=PRICE", help="To rent it.")
    ] = None,
    purchase_price: Annotated[Prices, typer.Option(metavar="NAME=PRICE", help="To buy it.")] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", help="Of the timing here.")] = None,
    timeout: Timeout = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Time a model here, and estimate it on every machine in the registry."""
    from benchsuite.flows.predict import predict
    from benchsuite.render.answers import prediction_lines
    from benchsuite.render.progress import RunProgress
    from benchsuite_registry.analysis.predict.prediction import OWNED_HOURS

    request = _request(
        framework, device, workload, batch, model=model, rounds=rounds, timeout_seconds=timeout
    )
    reader = open_store(registry).reader()
    prices = _prices(reader, purchase_price, OWNED_HOURS) | _prices(reader, price_per_hour, 1)
    with _scratch() as scratch, RunProgress() as progress:
        result = predict(request, samples, prices, reader, scratch, progress)
    for warning in result["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        show_json(result)
    else:
        show(prediction_lines(result))


def _prices(reader: "Reader", pairs: Prices, hours: int) -> dict[str, float]:
    from benchsuite_registry.analysis.predict.prediction import read_price
    from benchsuite_registry.service import select

    prices = {}
    for pair in pairs or []:
        name, _, text = pair.rpartition("=")
        if not name or (price := read_price(text)) is None:
            raise InputError(f"a price is written like p100=1.25, not {pair!r}")
        prices[select(reader, name).machine_id] = price / hours
    return prices
