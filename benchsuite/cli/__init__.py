"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from benchsuite.cli import (
    ab,
    compare,
    describe,
    doctor,
    explain,
    fix,
    fleet,
    image,
    importing,
    ingest,
    machines,
    predict,
    rank,
    run,
    share,
    sql,
    upkeep,
    upload,
)
from benchsuite.cli import app as app_command
from benchsuite.cli.overview import HOW_TO_START, CommandsByQuestion
from benchsuite.render.terminal import say
from benchsuite_runner import __version__
from benchsuite_runner.errors import BenchsuiteError, InputError

app = typer.Typer(
    add_completion=False,
    cls=CommandsByQuestion,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    run.run,
    compare.compare,
    rank.rank,
    ab.ab,
    doctor.doctor,
    explain.explain,
    fix.fix,
    predict.predict,
    describe.fingerprint,
    describe.workloads,
    machines.machines,
    share.share,
    ingest.ingest,
    importing.import_,
    sql.sql,
    app_command.app,
    machines.history,
    upload.upload,
    fleet.fleet,
    upkeep.export,
    upkeep.verify,
    upkeep.label,
    upkeep.remove,
):
    parser = predict.PredictCommand if command is predict.predict else None
    app.command(command.__name__.rstrip("_"), cls=parser)(command)
app.add_typer(image.app, name="image")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"benchsuite {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure how fast a machine trains neural networks, and compare it with others."""
    if context.invoked_subcommand is None:
        print(HOW_TO_START)


def main() -> None:
    # A command's objects are mostly modules and tables, so frequent collections find nothing.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="benchsuite")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (BenchsuiteError, OSError) as error:
        say(f"benchsuite: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
