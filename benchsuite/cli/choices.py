"""The options that say what to measure, for `run` and `fleet`."""

from typing import Annotated, Any

import typer


def option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


_Names = list[str] | None

Profile = Annotated[str, option("--profile", "P", "quick, standard or full.")]
Workloads = Annotated[_Names, option("--workload", "W", "See `benchsuite workloads`.")]
Frameworks = Annotated[_Names, option("--framework", "F", "torch or tensorflow.")]
Devices = Annotated[_Names, option("--device", "D", "cpu, cuda, cuda:N, mps or xpu.")]
BatchSizes = Annotated[list[int] | None, option("--batch", "N", "Global batch size.")]
Variants = Annotated[
    _Names, option("--variant", "V", "stock, tuned, compiled, ipex, data-parallel or distributed.")
]
Precisions = Annotated[_Names, option("--precision", "P", "fp32, tf32, bf16 or fp16.")]
Rounds = Annotated[int | None, option("--rounds", "N", "Default: the profile's.")]
Threads = Annotated[int | None, option("--threads", "N", "Default: usable cores.")]
Label = Annotated[str | None, option("--label", "TEXT", "A name to compare by.")]
