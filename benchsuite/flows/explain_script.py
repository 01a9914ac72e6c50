"""Watches a script, and explains its time."""

import dataclasses
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchsuite.flows import recent_check
from benchsuite.flows.doctor import probe_setup
from benchsuite.flows.run import worker_folder
from benchsuite.render.script import script_lines
from benchsuite.results import ScriptResult
from benchsuite_registry.analysis.doctor.diagnosis import diagnose
from benchsuite_registry.analysis.script.explanation import ScriptExplanation
from benchsuite_registry.analysis.script.sources import place
from benchsuite_registry.reports.script_document import document_of
from benchsuite_registry.reports.script_formats import script_format
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.manager.environment import user_settings
from benchsuite_runner.manager.interpreters import interpreter, python_in
from benchsuite_runner.manager.local_machine import inspect_machine
from benchsuite_runner.manager.rounds import Listener
from benchsuite_runner.manager.script_tracing import trace_script
from benchsuite_runner.manager.user_model import frameworks_imported, read_source
from benchsuite_runner.options import RunOptions, choose, parse_device
from benchsuite_runner.script_trace import ScriptRequest, Trace


@dataclasses.dataclass(frozen=True)
class ScriptTarget:
    """A file or a module. `seconds` is None to watch it to the end."""

    file: Path | None
    module: str | None
    arguments: Sequence[str]
    python: str | None
    seconds: float | None

    @property
    def name(self) -> str:
        return self.file.name if self.file else self.module or ""


def script_target(
    script: str | Path | None,
    module: str | None,
    arguments: Sequence[str],
    python: str | Path | None,
    seconds: float | None,
) -> ScriptTarget | None:
    if script and module:
        raise InputError("watch one thing: --script or --module")
    if not (script or module):
        if python:
            raise InputError("--python goes with --script or --module")
        return None
    if module and not all(part.isidentifier() for part in module.split(".")):
        raise InputError(f"--module takes a name such as package.train, not {module!r}")
    if script and Path(script).suffix == ".ipynb":
        raise InputError("in a notebook, put `with benchsuite.profile():` around the training")
    if seconds is not None and not seconds > 0:
        raise InputError(f"the seconds to watch must be above 0, not {seconds}")
    file = Path(script).expanduser() if script else None
    program = python_program(Path(python).expanduser()) if python else None
    return ScriptTarget(file, module, list(map(str, arguments)), program, seconds)


def python_program(named: Path) -> str:
    """A program, or the folder of an environment. A link stays a link, as a venv needs."""
    if found := shutil.which(str(python_in(named) if named.is_dir() else named)):
        return os.path.abspath(found)
    raise InputError(f"--python {named} is not a program; name one such as .venv/bin/python")


def check_report_file(file: Path) -> None:
    """Before the script runs, rather than after."""
    script_format(file)
    folder = file.expanduser().absolute().parent
    if file.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {file}; name a file in a folder that you can write to")


def explain_script(
    target: ScriptTarget, trials: bool, options: RunOptions, store: Store, listener: Listener
) -> ScriptResult:
    if options.batch_sizes:
        raise InputError("a script chooses its own batch size; leave --batch out")
    imported = frameworks_imported(read_source(target.file)) if target.file else []
    python = target.python or interpreter([*options.frameworks, *imported, "torch"][0])
    until = "at its end" if target.seconds is None else f"after about {target.seconds:g} s"
    listener.info(
        f"Running {target.file or target.module} as it is: whatever it writes, downloads or "
        f"overwrites will really happen. The watching stops {until}, or on Ctrl-C."
    )
    with worker_folder(options, listener) as scratch:
        (folder := scratch / "trace").mkdir()
        file = os.path.abspath(target.file) if target.file else None
        timeout = options.timeout_seconds or (target.seconds and 2 * target.seconds + 15)
        arguments = list(target.arguments)
        request = ScriptRequest(
            file, target.module, arguments, target.seconds, timeout, trials, str(folder)
        )
        trace = trace_script(request, python, scratch)
        if trace.facts.failure and trace.facts.failure.at_launch:
            raise InputError(_failure_message(target.name, trace) or "")
        _check_device(options, trace, listener)
        explanation = explanation_of(target.name, trace)
        framework = trace.facts.framework
        if framework and explanation.needs_full_check and python == interpreter(framework):
            listener.info("The code shows no fault, so the setup is next. This is kept for a day.")
            chosen = [choose("framework", framework, ("torch", "tensorflow"))]
            options = dataclasses.replace(options, frameworks=chosen)
            machine = inspect_machine(chosen, scratch)
            setup = probe_setup(machine, options, store.reader(), scratch, listener)
            explanation.doctor = diagnose(setup)
    return script_result(explanation)


def _check_device(options: RunOptions, trace: Trace, listener: Listener) -> None:
    named = {parse_device(device)[0] for device in options.devices}
    if named and trace.facts.framework and trace.facts.device not in named:
        listener.notice(
            f"The script chose {trace.facts.device}; --device only narrows the setup check."
        )


def explanation_of(name: str, trace: Trace) -> ScriptExplanation:
    facts = trace.facts
    doctor = recent_check.load(
        facts.python, facts.framework or "", facts.framework_version, facts.device
    )
    # The script's own operators are replayed with another thread count, so that needs no check.
    has_settings = any(not variable.endswith("_THREADS") for variable in user_settings())
    return ScriptExplanation(name, trace, read_fingerprint(), doctor, has_settings)


def script_result(explanation: ScriptExplanation) -> ScriptResult:
    return ScriptResult(
        explanation.to_json(),
        list(script_lines(document_of(explanation))),
        explanation.verdict,
        explanation.bound,
        [explanation.as_finding(cost) for cost in explanation.findings],
        _failure_message(explanation.name, explanation.trace),
        explanation,
    )


def _failure_message(name: str, trace: Trace) -> str | None:
    if (failure := trace.facts.failure) is None:
        return None
    where = f" at {place(failure.site)}" if failure.site else ""
    message = f"{name} failed{where}: {failure.message}"
    if failure.missing_module:
        message += f". It ran with {trace.facts.python}; name its own environment with --python"
    return message
