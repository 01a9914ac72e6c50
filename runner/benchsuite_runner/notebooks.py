"""Reads a Jupyter notebook's code cells as plain Python. Standard library only.

Each cell is a source of its own, named `NOTEBOOK#cellN`, so that its lines count from 1.
"""

import ast
import json
import re
import warnings
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from benchsuite_runner.errors import InputError, unreadable

# In place of a path, for the cells of a running notebook. Their number is that of `In [N]`.
RUNNING_NOTEBOOK = "notebook"
_MOST_BYTES = 2**28
_CELL_SOURCE = re.compile(r"(.*)#cell(\d+)", re.DOTALL)
_MAGIC = re.compile(r"(\s*)(?:([\w, ]+?) *= *)?(?:%(\w+)|(!+))\s*(.*?)\s*")
_HELP = re.compile(r"(\s*)(\?+[\w.]+|[\w.]+\?+)\s*")
_RUN_THEIR_CODE = ("time", "timeit", "capture", "prun", "benchsuite", "memit")
# These change nothing that the code computes.
_DISPLAY_ONLY = ("matplotlib", "load_ext", "reload_ext", "autoreload", "config", "tensorboard")


class Cell(NamedTuple):
    """`number` counts all cells from 1, as Jupyter does. `skipped` are lines that will not run."""

    number: int
    code: str
    skipped: list[int]


def is_notebook(file: str | None) -> bool:
    return bool(file and file.lower().endswith(".ipynb"))


def cell_source(notebook: str, number: int) -> str:
    return f"{notebook}#cell{number}"


def file_and_cell(source: str) -> tuple[str, int | None]:
    found = _CELL_SOURCE.fullmatch(source)
    return (found[1], int(found[2])) if found else (source, None)


def source_name(source: str) -> str:
    file, cell = file_and_cell(source)
    if file == RUNNING_NOTEBOOK:
        return f"cell [{cell}]"
    return PurePath(file).name if cell is None else f"cell {cell} of {PurePath(file).name}"


def code_cells(path: Path) -> list[Cell]:
    cells = [
        _as_python(number, cell["source"])
        for number, cell in enumerate(read_notebook(path)["cells"], 1)
        if cell["cell_type"] == "code"
    ]
    if not any(cell.code.strip() for cell in cells):
        raise InputError(f"{path.name} has no code to run")
    return cells


def read_notebook(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path.name} is over {_MOST_BYTES >> 20} MiB; clear its outputs")
        notebook: dict[str, Any] = json.loads(path.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        if not language.lower().startswith("python"):
            raise InputError(f"{path.name} is a notebook in {language[:40]!r}; only Python is run")
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"] if cell["cell_type"] == "code" else "")
    except OSError as error:
        raise unreadable(path, error) from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{path.name} is not a whole Jupyter notebook of format 4; save it again in Jupyter"
        ) from None
    return notebook


def _as_python(number: int, text: str) -> Cell:
    """Line for line. A line is taken for a magic only where Python refuses it."""
    lines, skipped = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), []
    first = next((n for n, line in enumerate(lines) if line.strip()), 0)
    # As in IPython, the whole cell may be indented.
    indent = lines[first][: len(lines[first]) - len(lines[first].lstrip())]
    lines = [line.removeprefix(indent) for line in lines]
    if lines[first].startswith("%%"):
        name, *words = lines[first][2:].split() or [""]
        if name in ("writefile", "file") and words:
            mode, body = "a" if "-a" in words else "w", "\n".join(lines[first + 1 :]) + "\n"
            code = f"with open({words[-1]!r}, {mode!r}, encoding='utf-8') as _: _.write({body!r})"
            return Cell(number, code, [])
        if name not in _RUN_THEIR_CODE:
            return Cell(number, "", [first + 1])
        lines[first] = ""
    while (at := _refused_line(lines)) is not None:
        if asked := _HELP.fullmatch(lines[at]):
            lines[at] = f"{asked[1]}pass"
            continue
        if not (magic := _MAGIC.fullmatch(lines[at])):
            break
        indent, target, name, _, rest = magic.groups()
        for more in range(at + 1, len(lines)):
            if not rest.endswith("\\"):
                break
            rest, lines[more] = rest[:-1] + lines[more].strip(), ""
        statement = _statement(target, name, rest)
        skipped += [] if statement else [at + 1]
        lines[at] = indent + (statement or "pass")
    return Cell(number, "\n".join(lines) + "\n", skipped)


def _refused_line(lines: list[str]) -> int | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _statement(target: str | None, magic: str | None, rest: str) -> str | None:
    """None for a line that is not run. A shell command is run only if its output is used."""
    if magic is None:
        run = f"__import__('subprocess').getoutput({rest!r}).splitlines()"
        return f"{target} = {run}" if target else None
    if magic in _RUN_THEIR_CODE:
        code = re.sub(r"^(-[nr] ?\d+ +|-[a-z]+ +)*", "", rest) or "None"
        return f"{target} = {code}" if target else code
    if magic in ("env", "set_env") and (found := re.fullmatch(r"(\w+)(?: *= *| +)(.*)", rest)):
        return f"__import__('os').environ[{found[1]!r}] = {found[2]!r}"
    if magic == "cd" and rest:
        folder = rest.removeprefix("-q ").strip("'\"")
        return f"(lambda os: os.chdir(os.path.expanduser({folder!r})))(__import__('os'))"
    if magic == "run" and re.fullmatch(r"\S+\.py", rest):
        return f"globals().update(__import__('runpy').run_path({rest!r}, run_name='__main__'))"
    return "pass" if magic in _DISPLAY_ONLY else None
