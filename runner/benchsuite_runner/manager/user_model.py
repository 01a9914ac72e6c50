"""The user's own model, named by a file or a function. Its code is only ever run by a worker."""

import dis
import hashlib
import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from types import CodeType

from benchsuite_runner.errors import InputError, unreadable
from benchsuite_runner.files import data_folder, write_atomically
from benchsuite_runner.manager.named_model import is_named, named_workload
from benchsuite_runner.manager.project_modules import (
    imported_names,
    plain_source,
    project_modules,
)
from benchsuite_runner.options import NAMED_MODEL_OPTIONS, RunOptions
from benchsuite_runner.protocol import Framework, WorkloadOptions
from benchsuite_runner.suite.workloads import CUSTOM_PREFIX, Workload

_KERAS_FILES = (".keras", ".h5", ".hdf5")
# How the names of each framework's packages begin.
_PACKAGES: dict[Framework, tuple[str, ...]] = {
    "torch": ("torch", "timm"),
    "tensorflow": ("tensorflow", "keras"),
}


def split_model_reference(text: str) -> tuple[str, str]:
    """The file's name and the factory's, which is empty for a Keras file."""
    if text.lower().endswith(_KERAS_FILES):
        return text, ""
    name, _, factory = text.rpartition(":")
    if not name.endswith(".py") or not factory.isidentifier():
        raise InputError(
            "--model takes FILE.py:factory, a .keras or .h5 file, hf:NAME, timm:NAME, "
            f"torchvision:NAME or a folder with a config.json, not {text!r}"
        )
    return name, factory


def user_workload(given: RunOptions) -> Workload:
    """The digest covers the file and the project's modules, so only the same work is pooled."""
    text, frameworks, trains = given.model or "", given.frameworks, given.task == "train"
    if is_named(text):
        return named_workload(given)
    name, factory = split_model_reference(text)
    others = given.flags_given(set(NAMED_MODEL_OPTIONS) - {"task"})
    if flags := others or ([] if trains or not given.task else [f"--task {given.task}"]):
        raise InputError(f"{flags[0]} is for a named model; your own file decides that itself")
    path = Path(name).expanduser().resolve()
    content = plain_source(read_source(path)) if factory else read_source(path)
    modules = project_modules(path, content) if factory else {}
    digest = hashlib.sha256(content + factory.encode() + b"train" * trains)
    for module, source in sorted(modules.items()):
        digest.update(b"\0" + module.encode() + b"\0" + source)
    sources = [content, *modules.values()]
    options: WorkloadOptions = {
        "file": str(path),
        "factory": factory,
        "framework": _framework(name, sources, frameworks) if factory else "tensorflow",
        "digest": digest.hexdigest()[:16],
        "returns_loss": trains,
    }
    if trains and options["framework"] != "torch":
        raise InputError("--task train is for PyTorch; a Keras factory trains if it returns a loss")
    title = re.sub(r"[^\w.-]", "-", ".".join(filter(None, [path.stem, factory])))[:100]
    return Workload(CUSTOM_PREFIX + title, "custom", "Your own model", options)


def factory_reference(factory: Callable[[], object]) -> str:
    """A function as `FILE.py:factory`. One from a notebook is saved alone in a file of its own."""
    try:
        source, file = inspect.getsource(factory), inspect.getfile(factory)
    except (OSError, TypeError):
        source = file = ""
    name = getattr(factory, "__qualname__", "")
    if not (source and name.isidentifier()):
        raise InputError("model must be FILE.py:factory, or a top-level function that has a source")
    # Importing the running script again would run it again.
    if factory.__module__ == "__main__":
        folder = data_folder() / "models" / hashlib.sha256(source.encode()).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        used = _global_names(factory.__code__) & factory.__globals__.keys() - {name}
        if used:
            raise InputError(
                f"{name} runs in another process, so it must import or define "
                f"{', '.join(sorted(used))} inside itself; or put it in a module"
            )
        file = str(folder / "notebook.py")
        write_atomically(Path(file), source.encode())
    return f"{file}:{name}"


def _global_names(code: CodeType) -> set[str]:
    # `inspect.getclosurevars` also counts attributes and the function's own imports.
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(_global_names(c) for c in code.co_consts if isinstance(c, CodeType)))


def read_source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def frameworks_imported(source: bytes) -> list[Framework]:
    names = imported_names(source)
    return [key for key, starts in _PACKAGES.items() if any(n.startswith(starts) for n in names)]


def _framework(name: str, sources: Sequence[bytes], named: Sequence[Framework]) -> Framework:
    """By the imports of the file itself, or else of the first of its modules that has any."""
    found = named if len(named) == 1 else next(filter(None, map(frameworks_imported, sources)), [])
    if not found and any(each.startswith("transformers.") for each in imported_names(sources[0])):
        return "torch"
    if len(found) != 1:
        raise InputError(f"the imports of {name} do not show its framework; add --framework")
    return found[0]
