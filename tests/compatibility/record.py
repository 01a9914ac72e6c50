"""Records what a release stores and offers: `python record.py FOLDER`.

Run it with that release's packages first on PYTHONPATH. FOLDER must hold paste.txt and train.py.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import surface

COMPARISONS = (
    ["before", "after"],
    ["before@variant=stock", "before@variant=tuned", "rtx 2060"],
    ["n100", "14650hx", "p100", "t4", "11370h@variant=ipex"],
    ["m1", "3050", "pasted"],
    ["shared VM, 2 cores", "shared VM, 1 core"],
)


def fill_registry(folder, scratch):
    """Measured, imported, labelled and removed runs, and one that is not finished."""

    def benchsuite(*arguments):
        return surface.output_of(arguments)

    cases = ["--workload", "mlp-mnist-train,launch", "--framework", "torch", "--rounds", "2"]
    benchsuite("run", *cases, "--variant", "stock,tuned", "--label", "before")
    benchsuite("run", *cases, "--precision", "fp32,tf32", "--label", "first label")
    benchsuite("label", "first label", "after")
    unfinished = json.loads(
        Path(benchsuite("run", *cases, "--no-ingest", "--label", "stopped")["bundle"]).read_text()
    )
    unfinished["complete"] = False
    unfinished["cases"][-1]["rounds"].pop()
    (folder / "unfinished.json").write_text(json.dumps(unfinished))
    benchsuite(
        "import",
        str(folder / "paste.txt"),
        "--label",
        "pasted",
        "--workload",
        "resnet50-cifar-train",
        "--framework",
        "tensorflow",
    )
    benchsuite("remove", "report-000")
    shutil.make_archive(folder / "registry", "zip", scratch / "registry")


def main(folder, scratch):
    os.environ |= {"BENCHSUITE_DATA_DIR": str(scratch), "BENCHSUITE_HOST_ID": "desk"}
    fill_registry(folder, scratch)
    views = ("results", "runs", "machines")
    figures = {
        "views": {view: surface.output_of(["sql", f"FROM {view}"]) for view in views},
        "comparisons": [
            {"sides": sides, "rows": surface.output_of(["compare", *sides])["rows"]}
            for sides in COMPARISONS
        ],
    }
    (folder / "figures.json").write_text(json.dumps(figures))
    commands = surface.QUICK_COMMANDS | surface.MEASURING_COMMANDS
    offered = {
        "command_line": sorted(surface.command_line()),
        "python": sorted(surface.python_names()),
        "sql": sorted(surface.sql_columns()),
        "json": {
            name: sorted(
                surface.key_paths(surface.output_of(arguments, fixtures=folder, scratch=scratch))
            )
            for name, arguments in commands.items()
        },
    }
    (folder / "surface.json").write_text(json.dumps(offered, indent=0) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
