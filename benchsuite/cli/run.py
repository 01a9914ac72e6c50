"""`run`."""

from typing import Annotated

import typer

from benchsuite.cli import choices
from benchsuite.cli.choices import option
from benchsuite.cli.options import AsJson, RegistryFolder


def run(
    profile: choices.Profile = "standard",
    workloads: choices.Workloads = None,
    frameworks: choices.Frameworks = None,
    devices: choices.Devices = None,
    batch_sizes: choices.BatchSizes = None,
    variants: choices.Variants = None,
    precisions: choices.Precisions = None,
    rounds: choices.Rounds = None,
    threads: choices.Threads = None,
    model: Annotated[str | None, option("--model", "FILE.py:factory", "Your own model.")] = None,
    label: choices.Label = None,
    out: Annotated[str | None, option("--out", "FILE|-", "Where to write the bundle.")] = None,
    no_ingest: Annotated[bool, typer.Option("--no-ingest", help="Do not store the run.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish a stopped run.")] = False,
    image: Annotated[str | None, option("--image", "TAG", "Run in this image, or auto.")] = None,
    upload: Annotated[str | None, option("--upload", "URL", "Also send it there.")] = None,
    timeout: Annotated[
        float | None, option("--timeout", "SECONDS", "For one round of a case. Default: 900.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show what the workers print, as they print it.")
    ] = False,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure this machine, store the result and compare it with known machines.

    Repeat --workload, --framework, --device, --batch, --variant or --precision to name several.
    """
    from benchsuite.cli.running import Delivery, run_and_report
    from benchsuite_runner.options import make_request

    request = make_request(
        profile=profile,
        workloads=workloads or (),
        frameworks=frameworks or (),
        devices=devices or (),
        batch_sizes=batch_sizes or (),
        variants=variants or (),
        precisions=precisions or (),
        rounds=rounds,
        threads=threads,
        label=label,
        timeout_seconds=timeout,
        model=model,
        verbose=verbose,
    )
    delivery = Delivery(out, not no_ingest, registry, as_json, upload)
    raise typer.Exit(run_and_report(request, resume, image, delivery))
