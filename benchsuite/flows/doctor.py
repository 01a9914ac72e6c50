"""Examines this machine: one round of probes, and more only to confirm a suspicion."""

from collections.abc import Callable
from pathlib import Path

from benchsuite_registry.analysis.diagnosis import diagnose, has_suspects
from benchsuite_registry.analysis.rules.checkup import Checkup
from benchsuite_registry.store.lookup import checkup_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.manager.examining import Examiner
from benchsuite_runner.manager.planning import Machine
from benchsuite_runner.manager.request import Request


def examine(
    machine: Machine,
    request: Request,
    reader: Reader,
    scratch: Path,
    progress: Callable[[str], None],
) -> Checkup:
    examiner = Examiner(machine, request, scratch)

    def checkup() -> Checkup:
        return checkup_of(reader, examiner.examination())

    progress("Probing this setup. Leave the machine idle.")
    examiner.measure()
    if has_suspects(checkup()):
        progress("Probing again without your settings.")
        examiner.measure(clean=True)
    if diagnose(checkup()).verdict == "setup":
        # Rules read each probe's best round, so one slow process accuses nobody.
        progress("Confirming.")
        examiner.measure()
    return checkup()
