"""Where a step of the ResNet-18s goes in each variant, and so how much a variant can gain.

usage: python -m benchmarks.variant_profile [TURNS]

Each turn starts a fresh worker for each variant and one for `matmul`. They alternate block by
block, under PyTorch's profiler.
"""

import contextlib
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.beside import case_of, in_turns, show, supervisor_of
from benchmarks.held import BLOCKS_OF_A_ROUND, Held, held
from benchsuite_runner.manager.local_machine import LocalMachine, PlannedCase
from benchsuite_runner.manager.supervisor import Supervisor
from benchsuite_runner.suite.graph import forward_flop
from benchsuite_runner.suite.workloads import WORKLOADS

VARIANTS = ("stock", "tuned", "compiled")
# The workload, and how many times a step does the arithmetic of the forward pass.
PASSES = {"resnet18-train": 3, "resnet18-infer": 1}

_LOG_THE_CONVOLUTIONS = """
import torch
from benchsuite_runner.worker.timing import BlockTimer

def begin(timer, real=BlockTimer.begin):
    if timer._warm:
        timer.profile = torch.profiler.profile()
        timer.profile.start()
    return real(timer)

def end(timer, real=BlockTimer.end):
    warm = timer._warm
    real(timer)
    if warm:
        timer.profile.stop()
        calls = [call for call in timer.profile.key_averages() if "convolution" in call.key]
        seconds = sum(call.self_cpu_time_total for call in calls) / 1e6
        with open({log!r}, "a") as file:
            print(seconds / timer.times.blocks[-1][0], file=file)

BlockTimer.begin, BlockTimer.end = begin, end
"""


def one_turn(
    supervisor: Supervisor, machine: LocalMachine, planned: list[PlannedCase]
) -> dict[tuple[str, str, str], float]:
    """Seconds a step by workload, variant and part, and the rate of `matmul` beside them."""
    found = {}
    with contextlib.ExitStack() as stack:
        logs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = dict[str, Held]()
        for variant in VARIANTS:
            cases = [
                machine.resolve(case.key.model_copy(update={"variant": variant}))
                for case in planned
            ]
            patch = _LOG_THE_CONVOLUTIONS.format(log=str(logs / variant))
            workers[variant] = stack.enter_context(held(supervisor, cases, patch=patch))
        probes = [case_of(machine, "torch", "matmul")] * len(planned)
        workers["matmul"] = stack.enter_context(held(supervisor, probes))
        for case in planned:
            blocks = in_turns({name: one.block for name, one in workers.items()}, BLOCKS_OF_A_ROUND)
            for name, worker in workers.items():
                found[case.workload.name, name, "all"] = statistics.fmean(blocks[name])
                worker.next_case()
            for variant in VARIANTS:
                logged = (logs / variant).read_text().split()[-BLOCKS_OF_A_ROUND:]
                found[case.workload.name, variant, "convolutions"] = statistics.fmean(
                    map(float, logged)
                )
        for case, one in zip(planned, workers["matmul"].rounds(), strict=True):
            seconds = found[case.workload.name, "matmul", "all"]
            found[case.workload.name, "matmul", "rate"] = (one.work or 0) / seconds
    return found


def main(turns: str = "5") -> None:
    found = defaultdict[tuple[str, str, str], list[float]](list)
    with supervisor_of("torch") as (supervisor, machine):
        planned = [case_of(machine, "torch", workload) for workload in PASSES]
        for _ in range(int(turns)):
            for what, figure in one_turn(supervisor, machine, planned).items():
                found[what].append(figure)
    for case in planned:
        name = case.workload.name
        layers = WORKLOADS[name].definition()["layers"]
        work = PASSES[name] * (case.key.batch_size or 1) * forward_flop(layers) / 1e9
        peak = statistics.fmean(found[name, "matmul", "rate"])
        for variant in VARIANTS:
            step, inside = (
                statistics.fmean(found[name, variant, p]) for p in ("all", "convolutions")
            )
            print(
                f"{name}, {variant}: {1e3 * inside:.0f} ms in convolutions, at "
                f"{work / inside / peak:.2f} of matmul's rate; {1e3 * (step - inside):.0f} ms else"
            )
        stock = found[name, "stock", "all"]
        for variant in VARIANTS[1:]:
            show(f"{name}, speed of {variant} over stock", stock, found[name, variant, "all"])
        for variant in VARIANTS[1:]:
            alone = found[name, variant, "convolutions"]
            show(f"{name}, the same if {variant} spent nothing but its convolutions", stock, alone)


if __name__ == "__main__":
    main(*sys.argv[1:])
