"""What `run` does around the measuring: signals, messages, storing and the final tables."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchsuite.cli.options import open_store
from benchsuite.cli.upload import send
from benchsuite.flows import describe, run
from benchsuite.flows.upload import endpoint
from benchsuite.render.progress import RunProgress
from benchsuite.render.run import run_lines
from benchsuite.render.terminal import say, show, show_json
from benchsuite_registry.analysis.compare.standing import Standing
from benchsuite_registry.service import standings_of
from benchsuite_runner.errors import BenchsuiteError
from benchsuite_runner.options import Request
from benchsuite_runner.schema.bundle import Bundle


@dataclass(frozen=True)
class Delivery:
    """Where the result goes."""

    out: str | None
    ingest: bool
    registry: Path | None
    as_json: bool
    upload: str | None = None

    @property
    def streams(self) -> bool:
        return self.out == "-"


@contextlib.contextmanager
def stopping_once() -> Iterator[None]:
    """`kill`, `docker stop` and a closed terminal act as Ctrl-C; a second cannot cut the save."""
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Under nohup, a closed terminal must not stop the run.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    except KeyboardInterrupt:
        raise BenchsuiteError("stopped before anything was measured") from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_and_report(request: Request, resume: bool, image: str | None, delivery: Delivery) -> int:
    """The exit status: 1 if the run was stopped, or if every case that ran failed."""
    # In a container that `run --image` started, the host stores and shows the result.
    reports = not os.environ.get("BENCHSUITE_REPORTED_OUTSIDE")
    if reports and (advice := _how_to_keep(delivery)):
        say(advice)
    if delivery.upload:
        endpoint(delivery.upload)
    store = open_store(delivery.registry) if delivery.ingest else None
    with stopping_once():
        finished = _measure(request, resume, image, delivery)
    bundle = finished.bundle
    if delivery.streams:
        print(bundle.to_json(), end="", flush=True)
    try:
        if store:
            run.keep(finished, store)
    finally:
        if reports:
            _report(finished, image, delivery)
    if delivery.upload and bundle.complete:
        send(finished.path, delivery.upload)
        say(f"Uploaded to {delivery.upload}")
    statuses = {case.status for case in bundle.cases} - {"unsupported"}
    return 0 if bundle.complete and (not statuses or "ok" in statuses) else 1


def _measure(request: Request, resume: bool, image: str | None, delivery: Delivery) -> run.Finished:
    out = Path(delivery.out) if delivery.out and not delivery.streams else None
    if image:
        from benchsuite.flows.images import measure_in_image

        return measure_in_image(image, request, out, resume, say)
    with RunProgress() as progress:
        return run.measure(request, out, resume, progress)


def _how_to_keep(delivery: Delivery) -> str | None:
    if delivery.streams or run.keeps_files():
        return None
    return (
        f"{os.environ['BENCHSUITE_EPHEMERAL']}, so the result ends with this container. "
        'To keep it, start it with -v "${PWD}:/results", or end with `--out - > bundle.json`.'
    )


def _report(finished: run.Finished, image: str | None, delivery: Delivery) -> None:
    bundle = finished.bundle
    if delivery.as_json and not delivery.streams:
        show_json(describe.run_json(bundle, finished.path, finished.log))
    elif bundle.cases:
        lines = run_lines(bundle, _standings(bundle, delivery))
        show(lines, sys.stderr if delivery.streams else None)
    if run.keeps_files():
        say(f"\nThe bundle is {finished.path}")
    if finished.log and run.keeps_files():
        say(f"A worker failed. Its log is {finished.log}")
    elif finished.log:
        say("A worker failed. Its log ends with this container; --verbose shows it.")
    if not bundle.complete:
        command = "benchsuite run --resume" + (f" --image {image}" if image else "")
        say(f"The run was stopped. What it measured is kept: `{command}` finishes it.")
    if advice := _how_to_keep(delivery):
        say(f"\n{advice}")


def _standings(bundle: Bundle, delivery: Delivery) -> list[Standing]:
    try:
        return standings_of(open_store(delivery.registry).reader(), bundle)
    except BenchsuiteError as error:
        say(f"Warning: no comparison with known machines, because {error}")
        return []
