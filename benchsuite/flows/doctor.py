"""Examines this machine: one round of probes, and more only to confirm a suspicion."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchsuite_registry.analysis.doctor.context import SetupContext
from benchsuite_registry.analysis.doctor.diagnosis import diagnose, has_suspects
from benchsuite_registry.service import setup_context
from benchsuite_registry.store.queries import Reader
from benchsuite_runner.manager.advice import advice_by_framework
from benchsuite_runner.manager.doctor_probes import ProbeRunner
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
) -> SetupContext:
    probe_runner = ProbeRunner(machine, request, scratch)
    advice = advice_by_framework(machine.fingerprint, machine.frameworks)

    def setup() -> SetupContext:
        return setup_context(reader, replace(probe_runner.probe_results(), gpu_advice=advice))

    progress("Probing this setup. Leave the machine idle.")
    probe_runner.measure()
    if crowded := setup().crowded():
        probe_runner.measure(
            probe_runner.add_small_steps({probe.case.framework for probe in crowded})
        )
    if has_suspects(setup()):
        progress("Probing again without your settings.")
        probe_runner.measure(clean=True)
        # Rules read each probe's best round, so a side with more rounds would look faster.
        for _ in range(_MORE_LOOKS):
            if not (doubtful := _faster_when_clean(setup())):
                break
            progress("Comparing the two again.")
            probe_runner.measure(doubtful)
            probe_runner.measure(doubtful, clean=True)
    if diagnose(setup()).verdict == "setup":
        # One slow process must accuse nobody.
        progress("Confirming.")
        probe_runner.measure(
            [probe.case for probe in setup().probes if len(probe.case.rounds) == 1]
        )
    return setup()


def _faster_when_clean(setup: SetupContext) -> list[Case]:
    gains = setup.gains_when_clean(setup.probes)
    return [probe.case for gain, probe in gains if gain >= _WORTH_A_SECOND_LOOK]
