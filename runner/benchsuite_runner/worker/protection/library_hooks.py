"""Hooks on libraries that open files in native code, where Python's own hooks do not reach."""

import contextlib
import functools
import glob
import os
import re
import shutil
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from benchsuite_runner.worker.patches import Patches
from benchsuite_runner.worker.protection.layer import WriteLayer, mode_of
from benchsuite_runner.worker.protection.refusal import refuse

# `folder` and `prefix` are for writers of several files. `mode` is decided by the next argument.
FileAccess = Literal["read", "write", "folder", "prefix", "read prefix", "mode"]


class _PathArgument(NamedTuple):
    function: str
    position: int
    keyword: str
    access: FileAccess


_TF = "tensorflow.python"
_PATHS: dict[str, list[tuple[str, int, str, FileAccess]]] = {
    "torch": [
        ("_C.PyTorchFileWriter.__init__", 1, "", "write"),
        ("load", 0, "f", "read"),
        ("jit.save", 1, "f", "write"),
        ("jit.load", 0, "f", "read"),
        ("jit.RecursiveScriptModule.save", 1, "f", "write"),
    ],
    "safetensors": [
        ("serialize_file", 1, "filename", "write"),
        ("safe_open", 0, "filename", "read"),
    ],
    "h5py": [("File.__init__", 1, "name", "mode"), ("is_hdf5", 0, "fname", "read")],
    "cv2": [
        ("imwrite", 0, "filename", "write"),
        ("imread", 0, "filename", "read"),
        ("FileStorage", 0, "filename", "write"),
        ("VideoWriter", 0, "filename", "write"),
    ],
    "tokenizers": [("Tokenizer.save", 1, "path", "write")],
    "pyarrow": [
        ("memory_map", 0, "path", "mode"),
        ("OSFile", 0, "path", "mode"),
        ("output_stream", 0, "source", "write"),
        ("create_memory_map", 0, "path", "write"),
    ],
    "pyarrow.feather": [("write_feather", 1, "dest", "write"), ("read_table", 0, "source", "read")],
    "pyarrow.csv": [
        ("write_csv", 1, "output_file", "write"),
        ("CSVWriter", 0, "sink", "write"),
        ("read_csv", 0, "input_file", "read"),
    ],
    "pyarrow.ipc": [
        ("RecordBatchFileWriter.__init__", 1, "sink", "write"),
        ("RecordBatchStreamWriter.__init__", 1, "sink", "write"),
        ("RecordBatchFileReader.__init__", 1, "source", "read"),
        ("RecordBatchStreamReader.__init__", 1, "source", "read"),
    ],
    "pyarrow.orc": [("ORCWriter.__init__", 1, "where", "write")],
    "pyarrow.dataset": [("write_dataset", 1, "base_dir", "folder")],
    "pyarrow.parquet": [
        ("ParquetWriter.__init__", 1, "where", "write"),
        ("read_table", 0, "source", "read"),
    ],
    f"{_TF}.checkpoint.checkpoint": [
        ("TrackableSaver.save", 1, "file_prefix", "prefix"),
        ("TrackableSaver.restore", 1, "save_path", "read prefix"),
    ],
    f"{_TF}.saved_model.save": [("save_and_return_nodes", 1, "export_dir", "folder")],
    f"{_TF}.ops.summary_ops_v2": [("create_file_writer_v2", 0, "logdir", "folder")],
    f"{_TF}.ops.gen_io_ops": [("write_file", 0, "filename", "write")],
    f"{_TF}.lib.io.tf_record": [("TFRecordWriter.__init__", 1, "path", "write")],
    f"{_TF}.data.ops.dataset_ops": [
        ("DatasetV2.cache", 1, "filename", "prefix"),
        ("DatasetV2.save", 1, "path", "folder"),
        ("DatasetV2.snapshot", 1, "path", "folder"),
    ],
    f"{_TF}.lib.io._pywrap_file_io": [
        ("WritableFile", 0, "", "mode"),
        ("CopyFile", 1, "", "write"),
        *((name, 0, "", "read") for name in ("BufferedInputStream", "FileExists", "Stat")),
        *((name, 0, "", "read") for name in ("IsDirectory", "CopyFile")),
    ],
}


class LibraryHooks:
    def __init__(self, layer: WriteLayer) -> None:
        self._layer, self._patches = layer, Patches()

    def attach(self) -> None:
        for module in _PATHS:
            self._patches.after_import(module, functools.partial(self._attach, module))
        self._patches.after_import("_sqlite3", self._attach_sqlite)

    def _attach(self, module: str) -> None:
        for argument in map(_PathArgument._make, _PATHS[module]):
            around = functools.partial(self._call, argument)
            # Another version of the library may lack it.
            with contextlib.suppress(AttributeError):
                self._patches.wrap(sys.modules[module], argument.function, around)
        if module.endswith("_pywrap_file_io"):
            self._use_python_in(sys.modules[module])

    def _call(self, argument: _PathArgument, real: Any, /, *given: Any, **options: Any) -> Any:
        values, (_, position, keyword, access) = list(given), argument
        if access == "mode":
            mode = values[position + 1] if len(values) > position + 1 else options.get("mode", "r")
            access = "read" if os.fsdecode(mode or "r") in ("r", "rb") else "write"
        if len(values) > position:
            values[position] = self._redirected(values[position], access)
        elif keyword in options:
            options[keyword] = self._redirected(options[keyword], access)
        return real(*values, **options)

    def _redirected(self, given: Any, access: FileAccess) -> Any:
        writes, layer = not access.startswith("read"), self._layer
        if writes and type(given).__module__.startswith("tensorflow"):
            if not hasattr(given, "numpy"):
                refuse("a TensorFlow graph wrote to a file, which cannot be redirected here")
            given = given.numpy()
        if not isinstance(given, (str, bytes, os.PathLike)):
            return given  # An open file.
        if not (name := os.fsdecode(given)) or "://" in name:
            return given
        path = layer.resolve(name, writes=writes)
        if access == "read prefix":
            index = layer.to_read(f"{path}.index")
            return index.removesuffix(".index") if mode_of(index) else given
        if access in ("folder", "prefix"):
            os.makedirs(path if access == "folder" else os.path.dirname(path), exist_ok=True)
        place = layer.to_write(path) if writes else layer.to_read(path)
        return os.fsencode(place) if isinstance(given, bytes) else place

    def _use_python_in(self, file_io: Any) -> None:
        """The rest of `tf.io.gfile`, for local paths."""

        def remove_all(path: bytes) -> None:
            shutil.rmtree(os.fsdecode(path)) if os.path.isdir(path) else os.remove(path)

        def make_all(path: bytes) -> None:
            os.makedirs(path or b".", exist_ok=True)

        functions: dict[str, Callable[..., Any]] = {
            "CreateDir": make_all,
            "RecursivelyCreateDir": make_all,
            "DeleteFile": os.remove,
            "DeleteRecursively": remove_all,
            "RenameFile": lambda source, target, _: os.replace(source, target),
            "GetChildren": os.listdir,
            "GetMatchingFiles": glob.glob,
        }

        def call(function: Callable[..., Any], real: Any, path: Any, *more: Any) -> Any:
            # TensorFlow's own functions raise its own errors.
            if "://" in os.fsdecode(path) or (function is os.listdir and not os.path.isdir(path)):
                return real(path, *more)
            try:
                return function(path, *more)
            except FileNotFoundError as error:
                errors = sys.modules[f"{_TF}.framework.errors_impl"]
                raise errors.NotFoundError(None, None, str(error)) from None

        for name, function in functions.items():
            self._patches.wrap(file_io, name, functools.partial(call, function))

    def _attach_sqlite(self) -> None:
        sqlite = sys.modules["_sqlite3"]

        def authorize(action: int, file: str | None, *_: object) -> int:
            if action == sqlite.SQLITE_ATTACH and file not in ("", ":memory:"):
                refuse("SQLite attached another database, which cannot be redirected here")
            return 0

        def connect(real: Any, database: Any, *more: Any, **options: Any) -> Any:
            connection = real(self._database(os.fsdecode(database)), *more, **options)
            connection.set_authorizer(authorize)
            return connection

        self._patches.wrap(sqlite, "connect", connect)

    def _database(self, name: str) -> str:
        uri = urlsplit(name) if name.startswith("file:") else None
        path = re.sub(r"^/(?=\w:)", "", unquote(uri.path)) if uri else name
        if path in ("", ":memory:") or (uri and "mode=memory" in uri.query):
            return name
        for journal in filter(os.path.exists, (f"{path}-wal", f"{path}-journal")):
            self._redirected(journal, "write")
        place: str = self._redirected(path, "write")
        return f"file:{quote(place)}?{uri.query}" if uri else place
