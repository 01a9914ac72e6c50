"""Sets each fault's first finding against what removing the fault saves. Target: within 15 points.

    python -m benchmarks.script_faults SCRIPT FAULT[:FIXED]...

The script takes `--fault NAME`, and prints the time of its training as `..._SECONDS N`. FIXED is
the `--fault` that holds the fix, if that is not `none`.
"""

import json
import re
import subprocess
import sys
import time


def timed(*arguments: str) -> tuple[float, str]:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return time.perf_counter() - began, done.stdout


def alone(script: str, fault: str) -> tuple[float, float]:
    """The seconds of the whole run, and of its training."""
    whole, output = timed(script, "--fault", fault)
    return whole, sum(map(float, re.findall(r"_SECONDS ([\d.]+)", output)))


def main(script: str, *pairs: str) -> None:
    plain: dict[str, tuple[float, float]] = {}
    alone(script, "none")  # The first run reads its libraries from the disk.
    for pair in pairs:
        fault, _, fixed = pair.partition(":")
        fixed = fixed or "none"
        plain |= {name: alone(script, name) for name in {fault, fixed} - plain.keys()}
        command = ("-m", "benchsuite", "explain", "--json", "--script", script)
        answered, output = timed(*command, "--", "--fault", fault)
        result = json.loads(output)
        whole, training = (1 - b / a for a, b in zip(plain[fault], plain[fixed], strict=True))
        print(
            f"{fault}: {result['verdict']}; removing it saves {whole:.0%} of the run and "
            f"{training:.0%} of the training ({plain[fault][1]:.1f} s); the answer came "
            f"{answered - result['script']['total_seconds']:.1f} s after the watched time"
        )
        for finding in result["findings"]:
            print(
                f"  {finding['code']} at line {finding['line']}: {finding['share']:.0%} of the "
                f"run, {finding['share_after_start_up'] or 0:.0%} after start-up",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
