"""A case alone in its worker, over the same case after others. Target: within 5%.

usage: python -m benchmarks.case_order torch|tensorflow [TURNS]

Each turn starts fresh workers, which then alternate block by block. The others are the cases that
leave most behind: large arrays, thread pools and graphs. A run times only about five blocks, so
those are also judged by themselves, lest a slow start be hidden.
"""

import statistics
import sys
from collections import defaultdict

from benchmarks.beside import case_of, in_turns, show, supervisor_of
from benchmarks.held import BLOCKS_OF_A_ROUND, held

JUDGED = (("mlp-mnist-train", 32), ("cnn-mnist-train", 32))
OTHERS = (("membw", None), ("resnet18-infer", 1), ("cnn-mnist-train", 128), ("input-pipeline", 32))
BLOCKS = 25


def main(framework: str, turns: str = "6") -> None:
    found = defaultdict[str, list[dict[str, list[float]]]](list)
    with supervisor_of(framework) as (supervisor, machine):
        judged, others = (
            [case_of(machine, framework, *which) for which in group] for group in (JUDGED, OTHERS)
        )
        for _ in range(int(turns)):
            with held(supervisor, judged, after=others) as shared:
                for key in judged:
                    with held(supervisor, [key]) as alone:
                        sides = {"alone": alone.block, "after": shared.block}
                        found[key.workload.name].append(in_turns(sides, BLOCKS))
                        alone.next_case()
                    shared.next_case()
    for workload, pairs in found.items():
        for blocks in (BLOCKS, BLOCKS_OF_A_ROUND):
            figures = ([statistics.median(pair[side][:blocks]) for pair in pairs] for side in sides)
            show(f"{workload}, {framework}, alone over after, {blocks} blocks", *figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
