"""Connects to the Docker engine, and turns its errors into messages with a remedy."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import docker
import docker.context
import docker.errors

from benchsuite_runner.errors import BenchsuiteError, InputError

_TIMEOUT_SECONDS = 300
_NO_GPU_SIGNS = ("could not select device driver", "nvidia-container", "gpu vendor", "cdi device")


def _connect() -> Any:
    # Docker Desktop, Colima and rootless Docker are named by a context, not by DOCKER_HOST.
    context = None
    if not os.environ.get("DOCKER_HOST"):
        with contextlib.suppress(Exception):
            context = docker.context.ContextAPI.get_current_context()
    if context and context.name != "default":
        return docker.DockerClient(context.Host, tls=context.TLSConfig, timeout=_TIMEOUT_SECONDS)
    return docker.from_env(timeout=_TIMEOUT_SECONDS)


@contextlib.contextmanager
def engine() -> Iterator[Any]:
    try:
        client = _connect()
    except docker.errors.DockerException as error:
        if "Permission" in str(error):
            raise InputError(
                "this user may not use the Docker engine; join its group with "
                "`sudo usermod -aG docker $USER` and log in again, or use rootless Docker"
            ) from None
        raise InputError(
            "no Docker engine answers; start Docker or check DOCKER_HOST. "
            "`benchsuite run` without --image needs none"
        ) from None
    try:
        yield client
    except docker.errors.APIError as error:
        raise _explained(str(error.explanation or error)) from None
    finally:
        client.close()


def _explained(message: str) -> BenchsuiteError:
    if any(sign in message.lower() for sign in _NO_GPU_SIGNS):
        return InputError(
            "Docker cannot pass a GPU to the container. Install the NVIDIA driver and the NVIDIA "
            "Container Toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker` and "
            f"restart Docker; or add --device cpu. Docker said: {message[:300]}"
        )
    return BenchsuiteError(f"Docker failed: {message}")
