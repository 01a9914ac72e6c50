"""A case alone in its worker, over the same case after others. Target: within 5%.

usage: python -m benchmarks.case_order torch|tensorflow [TURNS]

The others are those that leave most behind: large arrays, thread pools and graphs. They take few
steps, since only what they leave matters.
"""

import sys
from functools import partial
from typing import Any

from benchmarks.beside import in_turns, key_of, show, supervisor_of

JUDGED = (("mlp-mnist-train", 32), ("cnn-mnist-train", 32))
OTHERS = (("membw", None), ("resnet18-infer", 1), ("cnn-mnist-train", 128), ("input-pipeline", 32))
_BRIEF = {"block_seconds": 0.01, "min_blocks": 1, "timed_seconds": 0, "warmup_seconds": 0}


def hurry_the_others(jobs: list[dict[str, Any]], _: dict[str, str]) -> None:
    for case in jobs[0]["cases"][: -len(JUDGED)]:
        case["pace"] = _BRIEF


def main(framework: str, turns: str = "10") -> None:
    with supervisor_of(framework) as supervisor:
        supervisor.adjust = hurry_the_others
        judged, others = (
            [key_of(supervisor.machine, framework, *which) for which in group]
            for group in (JUDGED, OTHERS)
        )

        def figures(keys: list[Any]) -> list[float]:
            outcomes = list(supervisor.measure(keys))
            assert all(outcome.round for outcome in outcomes), outcomes
            return [outcome.round.step_seconds for outcome in outcomes if outcome.round]

        # The shared worker's turn lies between those of the two that run alone.
        first, second = (partial(figures, [key]) for key in judged)
        sides: Any = {0: first, "after": partial(figures, others + judged), 1: second}
        found: Any = in_turns(sides, int(turns))
    for place, key in enumerate(judged):
        after = [turn[len(others) + place] for turn in found["after"]]
        show(f"{key.workload}, {framework}, alone over after", [f for (f,) in found[place]], after)


if __name__ == "__main__":
    main(*sys.argv[1:])
