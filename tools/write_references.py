"""Recompute each network's reference output in float64. Run it after adding or changing one."""

import json
from pathlib import Path

import torch

from benchsuite_runner import suite
from benchsuite_runner.suite.workloads import WORKLOADS
from benchsuite_runner.worker import checks, seeded
from benchsuite_runner.worker.backends.pytorch.build import build, host_tensor


def reference(name: str) -> list[float]:
    definition = WORKLOADS[name].definition()
    inputs = host_tensor(seeded.fixed_input(definition))
    with torch.no_grad():
        output = (
            build(definition)
            .double()
            .eval()(inputs.double() if inputs.is_floating_point() else inputs)
        )
    return [float(f"{value:.7g}") for value in checks.sample_of(output.numpy())]


if __name__ == "__main__":
    names = [name for name, workload in WORKLOADS.items() if workload.network]
    lines = ",\n".join(f' "{name}": {json.dumps(reference(name))}' for name in names)
    Path(suite.__file__).with_name("references.json").write_text(f"{{\n{lines}\n}}\n")
