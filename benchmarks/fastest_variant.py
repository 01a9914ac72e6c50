"""`tuned` and `compiled` on the two ResNet-18s. Targets: 1.25× stock, and no slower than IPEX.

usage: python -m benchmarks.fastest_variant [--keep FILE] [OPTIONS OF RUN, such as --image ipex]

It is one ordinary run, whose variants take turns. IPEX exists only in its image.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.beside import show
from benchsuite_runner.schema.reading import read_bundle

WORKLOADS = ("resnet18-train", "resnet18-infer")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__, allow_abbrev=False)
    parser.add_argument("--keep", type=Path, help="where to save the bundle")
    own, options = parser.parse_known_args()
    command = [sys.executable, "-m", "benchsuite", "run", "--framework=torch", "--device=cpu"]
    command += [f"--workload={','.join(WORKLOADS)}", "--variant=stock,tuned,compiled,ipex"]
    command += ["--no-ingest", "--out=-", *options]
    content = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    if own.keep:
        own.keep.write_bytes(content)
    bundle = read_bundle(content).bundle
    for workload in WORKLOADS:
        cases = {case.variant: case for case in bundle.cases if case.workload == workload}
        rounds = min(len(case.rounds) for case in cases.values() if case.status == "ok")
        times = {v: [r.step_seconds for r in case.rounds[:rounds]] for v, case in cases.items()}
        for rival in ("stock", "ipex"):
            if cases[rival].status != "ok":
                print(f"{workload}, {rival}: {cases[rival].reason}")
                continue
            for variant in ("tuned", "compiled"):
                show(f"{workload}, speed of {variant} over {rival}", times[rival], times[variant])


if __name__ == "__main__":
    main()
