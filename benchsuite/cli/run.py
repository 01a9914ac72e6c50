"""`run`."""

from typing import Annotated, Any

import typer

from benchsuite.cli.options import AsJson, RegistryFolder


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


Names = list[str] | None


def run(
    profile: Annotated[str, _option("--profile", "P", "quick, standard or full.")] = "standard",
    workloads: Annotated[Names, _option("--workload", "W", "See `benchsuite workloads`.")] = None,
    frameworks: Annotated[Names, _option("--framework", "F", "torch or tensorflow.")] = None,
    devices: Annotated[Names, _option("--device", "D", "cpu, cuda, cuda:N, mps or xpu.")] = None,
    batch_sizes: Annotated[list[int] | None, _option("--batch", "N", "Global batch size.")] = None,
    variants: Annotated[
        Names,
        _option("--variant", "V", "stock, tuned, compiled, ipex, data-parallel or distributed."),
    ] = None,
    precisions: Annotated[Names, _option("--precision", "P", "fp32, tf32, bf16 or fp16.")] = None,
    rounds: Annotated[int | None, _option("--rounds", "N", "Default: the profile's.")] = None,
    threads: Annotated[int | None, _option("--threads", "N", "Default: usable cores.")] = None,
    model: Annotated[str | None, _option("--model", "FILE.py:factory", "Your own model.")] = None,
    label: Annotated[str | None, _option("--label", "TEXT", "A name to compare by.")] = None,
    out: Annotated[str | None, _option("--out", "FILE|-", "Where to write the bundle.")] = None,
    no_ingest: Annotated[bool, typer.Option("--no-ingest", help="Do not store the run.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish a stopped run.")] = False,
    image: Annotated[str | None, _option("--image", "TAG", "Run in this image, or auto.")] = None,
    upload: Annotated[str | None, _option("--upload", "URL", "Also send it there.")] = None,
    timeout: Annotated[
        float | None, _option("--timeout", "SECONDS", "For one round of a case. Default: 900.")
    ] = None,
    registry: RegistryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Measure this machine, store the result and compare it with known machines.

    Repeat --workload, --framework, --device, --batch, --variant or --precision to name several.
    """
    from benchsuite.cli.running import Delivery, run_and_report
    from benchsuite_runner.manager.request import make_request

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
    )
    delivery = Delivery(out, not no_ingest, registry, as_json, upload)
    raise typer.Exit(run_and_report(request, resume, image, delivery))
