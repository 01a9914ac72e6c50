"""Examines this machine: one round of probes, and more only to confirm a suspicion."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchsuite_registry.analysis.doctor.context import Checkup
from benchsuite_registry.analysis.doctor.diagnosis import diagnose, has_suspects
from benchsuite_registry.service import checkup_of
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.manager.advice import advice_by_framework
from benchsuite_runner.manager.doctor_probes import Examiner
from benchsuite_runner.manager.plan import Machine
from benchsuite_runner.options import Request
from benchsuite_runner.schema.case import Case

# A fault that would count can look as small as this in one round of each side.
_WORTH_A_SECOND_LOOK = 1.25
_MORE_LOOKS = 2


def examine(
    machine: Machine,
    request: Request,
    reader: Reader,
    scratch: Path,
    progress: Callable[[str], None],
) -> Checkup:
    examiner = Examiner(machine, request, scratch)
    advice = advice_by_framework(machine.fingerprint, machine.frameworks)

    def checkup() -> Checkup:
        return checkup_of(reader, replace(examiner.examination(), gpu_advice=advice))

    progress("Probing this setup. Leave the machine idle.")
    examiner.measure()
    if crowded := checkup().crowded():
        examiner.measure(examiner.add_small_steps({probe.case.framework for probe in crowded}))
    if has_suspects(checkup()):
        progress("Probing again without your settings.")
        examiner.measure(clean=True)
        # Rules read each probe's best round, so a side with more rounds would look faster.
        for _ in range(_MORE_LOOKS):
            if not (doubtful := _faster_when_clean(checkup())):
                break
            progress("Comparing the two again.")
            examiner.measure(doubtful)
            examiner.measure(doubtful, clean=True)
    if diagnose(checkup()).verdict == "setup":
        # One slow process must accuse nobody.
        progress("Confirming.")
        examiner.measure([probe.case for probe in checkup().probes if len(probe.case.rounds) == 1])
    return checkup()


def _faster_when_clean(checkup: Checkup) -> list[Case]:
    gains = checkup.gains_when_clean(checkup.probes)
    return [probe.case for gain, probe in gains if gain >= _WORTH_A_SECOND_LOOK]
