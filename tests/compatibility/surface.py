"""What a release offers to programs, read through its command line and its public names."""

import inspect
import json
import subprocess
import sys

# Commands that only read or write the registry, in the order in which they run.
QUICK_COMMANDS = {
    "fingerprint": ["fingerprint"],
    "workloads": ["workloads"],
    "machines": ["machines"],
    "outliers": ["machines", "--outliers"],
    "compare": ["compare", "before", "after", "n100", "pasted"],
    "compare devices": ["compare", "rtx 4090", "m3"],
    "rank": ["rank"],
    "share": ["share", "before"],
    "history": ["history", "desk"],
    "doctor NAME": ["doctor", "before"],
    "explain A B": ["explain", "n100", "14650hx"],
    "import": ["import", "{fixtures}/paste.txt", "--label", "again"],
    "ingest": ["ingest", "{fixtures}/unfinished.json"],
    "label": ["label", "before", "renamed"],
    "remove": ["remove", "after"],
    "verify": ["verify"],
    "export": ["export", "{scratch}/results.csv"],
}
_MLP = ["--workload", "mlp-mnist-train", "--framework", "torch"]
MEASURING_COMMANDS = {
    "run": ["run", *_MLP, "--variant", "stock,tuned", "--rounds", "2"],
    "doctor": ["doctor", "--framework", "torch"],
    "explain": ["explain", *_MLP, "--no-remedies"],
    "explain --script": ["explain", "--script", "{fixtures}/train.py"],
    "predict": ["predict", *_MLP, "--rounds", "2"],
    "predict --on": ["predict", *_MLP, "--on", "rtx 4090"],
}
# These hold what was found on the day, and are empty on another.
VARYING_KEYS = ("findings[].", "notes[].", "remedies[].")


def output_of(arguments, **places):
    command = [sys.executable, "-m", "benchsuite", *(a.format(**places) for a in arguments)]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def key_paths(value, path=""):
    """Each key in a JSON value, such as `rows[].a_case.device`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    paths = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, name) for name, item in paths.items()))


def command_line(command=None, name="benchsuite"):
    """Each command, and each of its flags and arguments with its default."""
    import typer.main

    from benchsuite.cli import app

    command = command or typer.main.get_command(app)
    found = {name}
    position = 0
    for parameter in command.params:
        is_argument = parameter.param_type_name == "argument"
        position += is_argument
        repeats = parameter.multiple or parameter.nargs == -1
        for flag in [f"argument {position}"] if is_argument else parameter.opts:
            found.add(f"{name} {flag}{'...' if repeats else ''} = {parameter.default}")
    for word, below in getattr(command, "commands", {}).items():
        found |= command_line(below, f"{name} {word}")
    return found


def python_names():
    """Each public name, method and parameter, with its position and default."""
    import benchsuite

    members = {name: getattr(benchsuite, name) for name in benchsuite.__all__}
    members |= {
        f"Registry.{name}": method
        for name, method in vars(benchsuite.Registry).items()
        if inspect.isfunction(method) and (name == "__init__" or not name.startswith("_"))
    }
    found = set(members)
    for name, member in members.items():
        parameters = inspect.signature(member).parameters if inspect.isfunction(member) else {}
        for position, parameter in enumerate(parameters.values()):
            by_name = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            place = "keyword" if by_name else position
            default = "required" if parameter.default is parameter.empty else parameter.default
            found.add(f"{name}({parameter.name}): {place}, {default}")
    return found


def sql_columns(run=output_of):
    query = (
        "SELECT table_name, ordinal_position, column_name, data_type "
        "FROM information_schema.columns WHERE table_schema = 'main'"
    )
    return {" ".join(map(str, row.values())) for row in run(["sql", query])}
