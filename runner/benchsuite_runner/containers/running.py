"""Runs the suite in a container. Nothing is mounted: the bundle is copied out at the end."""

import contextlib
import io
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import docker.errors
from docker.types import DeviceRequest, LogConfig

from benchsuite_runner.containers.building import archive
from benchsuite_runner.containers.engine import engine
from benchsuite_runner.containers.flavours import FLAVOUR_LABEL, FLAVOURS
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.options import RunOptions
from benchsuite_runner.schema.reading import MAX_BUNDLE_BYTES

_FOLDER, _BUNDLE, _LOG = "/var/tmp", "bundle.json", "bundle.workers.log"
# Loader workers and NCCL pass tensors through /dev/shm, and Docker's 64 MiB is too little.
_SHM_BYTES = 2 * 2**30
_STOP_SECONDS = 60
_ERROR_PREFIX = "benchsuite: "


def run_in_container(
    tag: str,
    options: RunOptions,
    resume_from: Path | None,
    host_id: str | None,
    log: Path,
    progress: Callable[[str], None],
) -> bytes:
    """The bundle, which is unfinished after Ctrl-C or if the container was killed.

    The log of any worker that failed is appended to `log`.
    """
    with engine() as client:
        wants_gpu = _flavour(client, tag).startswith("cuda") and not options.cpu_only
        command = ["run", *options.arguments(), f"--out={_FOLDER}/{_BUNDLE}", "--no-ingest"]
        container = client.containers.create(
            tag,
            [*command, "--resume"] if resume_from else command,
            environment={"BENCHSUITE_HOST_ID": host_id or "", "BENCHSUITE_REPORTED_OUTSIDE": "1"},
            device_requests=[DeviceRequest(count=-1, capabilities=[["gpu"]])] if wants_gpu else [],
            shm_size=_SHM_BYTES,
            network_mode="none",
            log_config=LogConfig(type=LogConfig.types.JSON),
            labels={"benchsuite.run": "1"},
        )
        try:
            if resume_from:
                container.put_archive(_FOLDER, archive({_BUNDLE: resume_from}).getvalue())
            container.start()
            error_message = _follow(container, progress)
            status = container.wait()["StatusCode"]
            if failures := _fetch(container, _LOG):
                with log.open("ab") as file:
                    file.write(failures)
                if error_message:
                    error_message = error_message.replace(f"{_FOLDER}/{_LOG}", str(log))
            if status == 2:
                raise InputError(error_message or f"{tag} refused these options; build it again")
            if (content := _fetch(container, _BUNDLE)) is None:
                raise BenchsuiteError(error_message or f"the container ended with status {status}")
            if error_message:
                progress(error_message)
            return content
        finally:
            with contextlib.suppress(docker.errors.NotFound):
                container.remove(force=True)


def _flavour(client: Any, tag: str) -> str:
    try:
        labels = client.images.get(tag).labels
    except docker.errors.NotFound:
        named = tag.rpartition(":")[2].split("-")[0]
        flavour = named if named in FLAVOURS else "FLAVOUR"
        raise InputError(
            f"there is no image {tag} here; `benchsuite image build {flavour}` makes it"
        ) from None
    if FLAVOUR_LABEL not in labels:
        raise InputError(f"{tag} is not a benchsuite image; see `benchsuite image build --help`")
    return str(labels[FLAVOUR_LABEL])


def _follow(container: Any, progress: Callable[[str], None]) -> str | None:
    """Pass on its progress until it ends, and return its error message if it has one."""
    error_message = None
    try:
        for line in _lines(container.logs(stdout=False, stream=True, follow=True)):
            if line.startswith(_ERROR_PREFIX):
                error_message = line.removeprefix(_ERROR_PREFIX)
            else:
                progress(line)
    except KeyboardInterrupt:
        container.stop(timeout=_STOP_SECONDS)
    return error_message


def _lines(chunks: Iterator[bytes]) -> Iterator[str]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.decode(errors="replace") for line in lines)


def _fetch(container: Any, name: str) -> bytes | None:
    try:
        chunks, _ = container.get_archive(f"{_FOLDER}/{name}")
    except docker.errors.NotFound:
        return None
    with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as tar:
        file = tar.extractfile(name)
        return file.read(MAX_BUNDLE_BYTES + 1) if file else None
