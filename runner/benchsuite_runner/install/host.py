"""What the choice of builds depends on."""

import platform
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass

from benchsuite_runner.fingerprint.cards import listed_cards, nvidia_cards, output_of
from benchsuite_runner.hardware.cards import Card
from benchsuite_runner.hardware.names import architecture_name


@dataclass(frozen=True)
class Host:
    """`system` is named as in a fingerprint, and `architecture` is the interpreter's."""

    system: str
    architecture: str
    python: tuple[int, int]
    cards: Sequence[Card] = ()
    rosetta: bool = False

    def __str__(self) -> str:
        cards = [
            card.name + (f" with driver {card.driver}" if card.driver else "")
            for card in self.cards
        ]
        python = f"Python {self.python[0]}.{self.python[1]}"
        return ", ".join([f"{self.system} {self.architecture}", python, *cards])


def this_host() -> Host:
    system = {"Darwin": "macos"}.get(platform.system(), platform.system().lower())
    if system == "linux" and "microsoft" in platform.release().lower():
        system = "wsl"
    # On Windows, `machine` names the processor even under an emulated Python.
    machine = sysconfig.get_platform().split("-")[-1] if system == "windows" else platform.machine()
    translated = ("/usr/sbin/sysctl", "-n", "sysctl.proc_translated")
    return Host(
        system,
        architecture_name(machine) if sys.maxsize > 2**32 else "32-bit",
        sys.version_info[:2],
        nvidia_cards() or listed_cards(system),
        rosetta=system == "macos" and output_of(*translated).strip() == "1",
    )
