"""Building an image from this installation, and measuring inside one."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import benchsuite
import benchsuite_registry
import benchsuite_runner
from benchsuite.flows import bundle_file
from benchsuite.flows.run import FinishedRun, this_host_id
from benchsuite_registry.store.reference import shipped_folder
from benchsuite_runner.containers.building import build_image
from benchsuite_runner.containers.flavours import flavour_for, full_tag
from benchsuite_runner.containers.running import run_in_container
from benchsuite_runner.errors import InputError
from benchsuite_runner.fingerprint.collect import read_fingerprint
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.reading import read_bundle

_EXCLUDED = {"__pycache__", "_data", "_images"}


def context_files() -> dict[str, Path]:
    """The files of a build, under the names that they have in a checkout."""
    package = Path(benchsuite.__file__).parent
    installed = package / "_images"
    folders = {
        "benchsuite": package,
        "runner/benchsuite_runner": Path(benchsuite_runner.__file__).parent,
        "registry/benchsuite_registry": Path(benchsuite_registry.__file__).parent,
        "data": shipped_folder(),
        "images": installed if installed.is_dir() else package.parent / "images",
    }
    return {
        f"{name}/{file.relative_to(folder).as_posix()}": file
        for name, folder in folders.items()
        for file in folder.rglob("*")
        if file.is_file() and _EXCLUDED.isdisjoint(file.relative_to(folder).parts)
    }


def build(
    flavour: str, arguments: Mapping[str, str], network: str | None, progress: Callable[[str], None]
) -> list[str]:
    defaults = {key: os.environ.get(f"BENCHSUITE_{key}") for key in ("BASE_IMAGE", "TORCH_INDEX")}
    chosen = {key: value for key, value in defaults.items() if value} | dict(arguments)
    return build_image(flavour, context_files(), chosen, network, progress)


def measure_in_image(
    tag: str, options: RunOptions, out: Path | None, resume: bool, progress: Callable[[str], None]
) -> FinishedRun:
    if options.model:
        raise InputError("--model needs your own environment, so it cannot go with --image")
    if tag == "auto":
        fingerprint = read_fingerprint()
        tag = flavour_for(fingerprint)
        problem = f", because {fingerprint.gpu_problem}" if fingerprint.gpu_problem else ""
        progress(f"Using the image {full_tag(tag)}{problem}.")
    path = bundle_file.to_resume(out)[1] if resume else bundle_file.new_path(out)
    earlier = path if resume else None
    log = bundle_file.log_beside(path)
    logged_before = log.stat().st_size if log.exists() else 0
    content = run_in_container(full_tag(tag), options, earlier, this_host_id(), log, progress)
    if not resume:
        bundle_file.backup_existing(path, progress)
    # Save first, so that a newer image's bundle is kept even if this release cannot read it.
    bundle_file.save(content, path)
    bundle_file.remember(path)
    failed = log.exists() and log.stat().st_size > logged_before
    return FinishedRun(read_bundle(content).bundle, path, log if failed else None)
