"""Notebooks as files, and the cell magic."""

import json
import subprocess
import sys

import numpy as np
import pytest

import benchsuite as api
from benchsuite_runner.notebooks import code_cells
from benchsuite_runner.script_spec import Change, Edit


def notebook(path, *sources, encoding="utf-8", **fields):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    cells.insert(0, {"cell_type": "markdown", "source": "# Título"})
    text = json.dumps({"cells": cells, "nbformat": 4} | fields, ensure_ascii=False)
    path.write_text(text, encoding=encoding)
    return path


@pytest.mark.parametrize(
    ("source", "value", "skipped"),
    [
        ("%matplotlib inline\nx = 1", 1, []),
        ("!pip install it's \\\n   more\nx = 1", 1, [1]),
        ("for n in (1, 2):\n    !ls\n    %time x = n", 2, [2]),
        ("\n%%time\nx = (7\n  % 4)", 3, []),
        ('x = """\n!kept\n%too"""', "\n!kept\n%too", []),
        ("x = %timeit -n 3 -r1 2 + 3\nx?", 5, []),
        ("x = !echo a", ["a"], []),
        ("%%bash\nx=1", None, [1]),
        ("  x = 'é'\r\n  x += 'a'\r\n", "éa", []),
    ],
)
def test_a_cells_magics_become_python_on_the_same_lines(tmp_path, source, value, skipped):
    cell, _ = code_cells(notebook(tmp_path / "a.ipynb", source, "pass", encoding="utf-8-sig"))
    exec(cell.code, names := {})
    assert (cell.number, names.get("x"), cell.skipped) == (2, value, skipped)
    assert value is None or cell.code.count("\n") == source.count("\n") + 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cells": [{"cell_type": "code", "sou', "not a whole Jupyter notebook"),
        ('{"worksheets": []}', "not a whole Jupyter notebook"),
        ("[" * 100_000, "not a whole Jupyter notebook"),
        ('{"cells": [{"cell_type": "code", "source": [1]}]}', "not a whole Jupyter notebook"),
        ('{"cells": []}', "has no code"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "only Python"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_python_notebook_is_refused(tmp_path, text, message):
    (file := tmp_path / "a.ipynb").write_text(text)
    for call in (lambda: api.explain(script=file), lambda: api.ab(file, file)):
        with pytest.raises(api.InputError, match=message):
            call()


def test_a_finding_names_its_cell_and_the_notebook_writes_nothing(tmp_path):
    (tmp_path / "helper.py").write_text("SECONDS = 3")
    first = "import time, helper, asyncio\nawait asyncio.sleep(0)\nopen('mine.txt', 'w').write('x')"
    file = notebook(tmp_path / "a b.ipynb", first, "%%time\n\ntime.sleep(helper.SECONDS)", "1 / 0")
    (tmp_path / "mine.txt").write_text("mine")
    result = api.explain(script=file, timeout_seconds=900)
    found = next(each for each in result.findings if "sleep" in each.title)
    assert (found.file, found.cell, found.line) == (str(file), 3, 3)
    assert found.source == "time.sleep(helper.SECONDS)"
    assert "line 1 of cell 4 of a b.ipynb: ZeroDivisionError" in result.error
    assert (tmp_path / "mine.txt").read_text() == "mine"


def test_ab_makes_a_change_inside_a_cell(tmp_path):
    file = notebook(tmp_path / "a.ipynb", "x = 1", "y = 2\nassert x == 1, f'x is {x}'")
    before, change = file.read_bytes(), Change([Edit(f"{file}#cell2", 1, "1", "5")])
    with pytest.raises(api.BenchsuiteError, match=r"B .* line 2 of cell 3 of a\.ipynb: .*x is 5"):
        api.ab(file, change=change, seconds=900)
    assert file.read_bytes() == before


SHELL = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in [
    "%load_ext benchsuite",
    "import time\\ndef wait():\\n    time.sleep(2)",
    "%%benchsuite -o report --save 'a b.md'\\n\\nwait()\\ntime.sleep(2)\\nkept = 1",
    "print('FOUND', sorted((f.cell, f.line) for f in report.findings), kept)",
    "%%benchsuite --sav x\\npass",
]:
    shell.run_cell(cell, store_history=True)
"""


def test_the_cell_magic_names_the_cell_and_keeps_its_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", SHELL], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert "FOUND [(2, 3), (3, 4)] 1" in done.stdout, done.stdout + done.stderr
    assert r"line 3 of cell \[2\]" in (tmp_path / "a b.md").read_text(encoding="utf-8")
    assert "takes --details, --save FILE and -o NAME" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs one batch"),
        ({"model": "a.py:f", "batch": 8}, "batch_size"),
        ({"model": 3}, "int"),
    ],
)
def test_a_live_model_needs_its_batch(options, message):
    torch = pytest.importorskip("torch")
    with pytest.raises(api.InputError, match=message):
        api.explain(**{"model": torch.nn.Linear(2, 2)} | options)


@pytest.mark.long
def test_a_live_model_is_explained_on_a_copy():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Linear):
        pass

    model, batch = Net(64, 64), (torch.ones(32, 64), torch.zeros(32, 64))
    before = model.weight.clone()
    result = api.explain(model=model, batch=batch, loss=torch.nn.MSELoss(), remedies=False)
    assert result.to_json()["devices"][0]["flop"] == 2 * 2 * 32 * 64 * 64
    assert torch.equal(model.weight, before)


@pytest.mark.long
def test_a_live_keras_model_keeps_its_own_layers():
    keras = pytest.importorskip("keras")

    class Doubling(keras.layers.Layer):
        def call(self, inputs):
            return 2 * inputs

    model = keras.Sequential([keras.Input((8,)), Doubling(), keras.layers.Dense(4)])
    result = api.explain(model=model, batch=np.ones((16, 8), "float32"), remedies=False)
    assert result.to_json()["framework"] == "tensorflow" and result.bound == "overhead"
