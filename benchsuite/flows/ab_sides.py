"""Prepares a side of `ab`: its copy of the project, its environment, and its case or script."""

import dataclasses
import os
import re
from pathlib import Path
from typing import get_args

from benchsuite.flows.ab_request import SideRequest
from benchsuite_runner.errors import InputError
from benchsuite_runner.manager.interpreters import interpreter_variable
from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase, inspect_machine
from benchsuite_runner.manager.named_model import is_named
from benchsuite_runner.manager.pairs import AbSide
from benchsuite_runner.manager.plan import plan_cases
from benchsuite_runner.manager.project_copy import ProjectCopy, commit_of
from benchsuite_runner.manager.user_model import (
    frameworks_imported,
    read_source,
    split_model_reference,
    user_workload,
)
from benchsuite_runner.options import RunOptions
from benchsuite_runner.protocol import Framework, ScriptTask

_TRAINS = re.compile(rb"backward\(|\.fit\(|GradientTape|Trainer\b")


class SidePreparer:
    def __init__(self, scratch: Path, copies_models: bool) -> None:
        """A script always runs in a copy, since it may write files."""
        self._scratch, self._copies_models = scratch, copies_models
        self._machines: dict[object, LocalMachine] = {}
        self.copies: dict[str, ProjectCopy] = {}

    def prepare(self, letter: str, request: SideRequest) -> AbSide:
        variables = {"PYTHONDONTWRITEBYTECODE": "1", **request.variables}
        if request.python:
            variables |= {
                interpreter_variable(name): request.python for name in get_args(Framework)
            }
        options, file, factory = request.options, request.script, ""
        if options and options.model and not is_named(options.model):
            name, factory = split_model_reference(options.model)
            file = Path(name).expanduser().resolve()
        folder, copied_file, added = None, file, {}
        if options is None or (file and self._copies_models):
            copy = self._copy(letter, request, file)
            folder, copied_file = copy.path_of(Path.cwd().resolve()), file and copy.path_of(file)
            added = {"PYTHONPATH": _import_path(copy, variables)} if request.revision else {}
            if file and copied_file and not copied_file.is_file():
                raise InputError(f"revision {request.revision} has no file {file}")
        if options is None:
            return AbSide(letter, _script_task(request, copied_file), variables | added, folder)
        if copied_file:
            model = f"{copied_file}:{factory}" if factory else str(copied_file)
            options = dataclasses.replace(options, model=model)
        case = self._case(options, variables)
        return AbSide(
            letter, case, variables | added, folder, "benchmark" if options.threads else "user"
        )

    def check_imports(self, side: AbSide) -> None:
        """An editable install can import the work tree's code into another revision's run."""
        copy = self.copies.get(side.letter)
        imported = side.described.imported if side.described else []
        if copy and (file := next((name for name in imported if Path(name) in copy.tracked), None)):
            raise InputError(
                f"{side.letter} imported {file} from your work tree, not from its revision; put "
                "the folder that holds its package on PYTHONPATH"
            )

    def _copy(self, letter: str, request: SideRequest, file: Path | None) -> ProjectCopy:
        if file and not request.revision:
            read_source(file)
        folder = file.parent if file else Path.cwd().resolve()
        commit = commit_of(folder, request.revision) if request.revision else None
        self.copies[letter] = ProjectCopy(self._scratch / letter, folder, commit, self._scratch)
        return self.copies[letter]

    def _case(self, options: RunOptions, variables: dict[str, str]) -> PlannedCase:
        """On the accelerator if there is one, and in PyTorch if no framework is named."""
        model = user_workload(options) if options.model else None
        frameworks = [model.options["framework"]] if model else options.frameworks
        key = (*frameworks, *variables.items())
        if key not in self._machines:
            self._machines[key] = inspect_machine(frameworks, self._scratch, variables)
        if model and options.batch_sizes:
            model = dataclasses.replace(model, batch_sizes=tuple(options.batch_sizes))
        machine = dataclasses.replace(self._machines[key], user_model=model)
        case, *_ = plan_cases(dataclasses.replace(options, frameworks=frameworks), machine)
        if case.obstacle:
            raise InputError(f"{case.workload.name} cannot run: {case.obstacle}")
        return case


def _script_task(request: SideRequest, file: Path | None) -> ScriptTask:
    source = read_source(file) if file else b""
    return ScriptTask(
        task="script",
        framework=next(iter(frameworks_imported(source)), "torch"),
        script=str(file) if file else None,
        module=request.module,
        arguments=request.arguments,
        trains=bool(_TRAINS.search(source)),
    )


def _import_path(copy: ProjectCopy, variables: dict[str, str]) -> str:
    """The revision's packages come before those that are installed from the work tree."""
    given = {**os.environ, **variables}.get("PYTHONPATH", "").split(os.pathsep)
    folders = [*(Path(name).resolve() for name in given if name), copy.root, copy.root / "src"]
    moved = (copy.path_of(path) if path.is_relative_to(copy.root) else path for path in folders)
    return os.pathsep.join(map(str, moved))
