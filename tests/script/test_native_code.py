"""Where only hooks protect a script's files, it loads no native code that may write past them."""

import importlib.util
import shutil
from pathlib import Path

import pytest

import benchsuite as api
from tests.support.files import hashes, write


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSUITE_FILE_PROTECTION", "hooks")
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("how", ["import", "ctypes"])
def test_unknown_native_code_is_not_loaded(project, monkeypatch, how):
    native = Path(importlib.util.find_spec("markupsafe._speedups").origin)
    write(project / "store/__init__.py", "")
    shutil.copy(native, project / "store")
    loads = {"import": "import store._speedups", "ctypes": f"ctypes.CDLL('store/{native.name}')"}
    write(project / "store/opening.py", f"import ctypes\n{loads[how]}")
    script = write(project / "train.py", "import markupsafe, numpy, store.opening")
    with pytest.raises(api.InputError, match="set BENCHSUITE_TRUSTED_LIBRARIES=store"):
        api.explain(script=script, seconds=300)
    monkeypatch.setenv("BENCHSUITE_TRUSTED_LIBRARIES", "lmdb, store")
    result = api.explain(script=script, seconds=300)
    assert (result.error, result.to_json()["script"]["ending"]) == (None, "finished")


def test_arrows_own_formats_are_redirected(project):
    source = """
        import pyarrow as pa, pyarrow.csv, pyarrow.dataset, pyarrow.feather
        table = pa.table({"loss": [0.5]})
        pa.feather.write_feather(table, "a"), pa.csv.write_csv(table, "b")
        with pa.ipc.new_file("c", table.schema) as writer, pa.output_stream("d") as stream:
            writer.write(table), stream.write(b"half")
        pa.dataset.write_dataset(table, "e", format="parquet")
        assert pa.feather.read_table("a") == pa.csv.read_csv("b") == table
        assert pa.ipc.open_file("c").read_all() == table and open("d").read() == "half"
        """
    for name in "abcd":
        write(project / name, "good")
    write(project / "train.py", source)
    before = hashes(project)
    result = api.explain(script=project / "train.py", seconds=300)
    assert (result.error, hashes(project)) == (None, before)
