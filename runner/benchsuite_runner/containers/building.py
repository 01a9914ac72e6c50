"""Builds an image from files named one by one, so that an installed package can build too."""

import io
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path

from benchsuite_runner import __version__
from benchsuite_runner.containers.engine import engine
from benchsuite_runner.errors import BenchsuiteError


def archive(files: Mapping[str, Path]) -> io.BytesIO:
    """The same bytes whoever owns the files, so that Docker's cache stays valid."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, path in sorted(files.items()):
            content = path.read_bytes()
            if path.suffix == ".sh":  # Git on Windows may have changed the line ends.
                content = content.replace(b"\r\n", b"\n")
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o644
            tar.addfile(member, io.BytesIO(content))
    buffer.seek(0)
    return buffer


def build_image(
    flavour: str,
    files: Mapping[str, Path],
    arguments: Mapping[str, str],
    network: str | None,
    progress: Callable[[str], None],
) -> list[str]:
    """Returns the image's tags."""
    tags = [f"benchsuite:{flavour}-{__version__}", f"benchsuite:{flavour}"]
    with engine() as client:
        for event in client.api.build(
            fileobj=archive(files),
            custom_context=True,
            dockerfile="images/Dockerfile",
            tag=tags[0],
            buildargs={**arguments, "FLAVOUR": flavour, "VERSION": __version__},
            network_mode=network,
            forcerm=True,
            rm=True,
            decode=True,
        ):
            if "error" in event:
                raise BenchsuiteError(
                    f"the {flavour} image did not build: {event['error'][-300:]}. The lines above "
                    "say why; --base-image, --network and --build-arg change where it fetches from"
                )
            for line in event.get("stream", "").splitlines():
                if text := line.replace("\x1b[91m", "").replace("\x1b[0m", "").rstrip():
                    progress(text)
        client.api.tag(tags[0], "benchsuite", flavour)
    return tags
