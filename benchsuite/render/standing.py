"""The first line of a run's result: where this machine stands."""

import math
import re
import textwrap
from collections.abc import Sequence

from benchsuite.render.terminal import WIDTH
from benchsuite_registry.analysis import formatting
from benchsuite_registry.analysis.compare.standing import Standing

_MAKERS = re.compile(r"\b(NVIDIA|GeForce|Tesla|Core) | [(@].*")


def standing_line(standings: Sequence[Standing]) -> str:
    """Against the nearest other machine, on the job that this kind of device has run most."""
    if not standings:
        return "No known machine has run these cases, so there is nothing to compare with."
    standing = max(standings, key=_comparable_results)
    own = standing.own
    others = [n for n in standing.neighbours if n.machine.machine_id != own.machine_id]
    nearest = min(others or standing.neighbours, key=lambda n: abs(math.log(n.ratio.speedup)))
    name = _MAKERS.sub("", nearest.machine.machine) if others else "earlier runs"
    if others and nearest.machine.gpu_models and nearest.timing.device == "cpu":
        name = _MAKERS.sub("", nearest.machine.cpu_model or f"the CPU of {name}")
    elif others and nearest.timing.gpu_model:
        name = _MAKERS.sub("", nearest.timing.gpu_model)
    factor = nearest.ratio.speedup
    relation = (
        f"{formatting.times(max(factor, 1 / factor))} {'slower' if factor > 1 else 'faster'} than"
    )
    if nearest.ratio.verdict in ("equivalent", "inconclusive"):
        relation = "close to"
    start = f"{_ordinal(standing.place)} of {standing.count} on {own.workload}: {relation} "
    end = "" if nearest.timing.is_measured else " (reported)"
    room = WIDTH - len(start) - len(end)
    if room < len("earlier runs"):
        return f"This machine is {_ordinal(standing.place)} of {standing.count} on this job."
    return start + textwrap.shorten(name, room, placeholder="…") + end


def _comparable_results(standing: Standing) -> tuple[int, int]:
    on_cpu = standing.own.device == "cpu"
    return sum((n.timing.device == "cpu") == on_cpu for n in standing.neighbours), standing.count


def _ordinal(number: int) -> str:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(0 if 10 < number % 100 < 14 else number % 10, "th")
    return f"{number:,}{suffix}"
