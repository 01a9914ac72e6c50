"""The only module that uses Ray, which does all the scheduling."""

import contextlib
import importlib.util
import logging
import os
import socket
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from benchsuite.flows.node import run_here
from benchsuite_runner.errors import BenchsuiteError, InputError

_CONNECT_SECONDS, _STOP_SECONDS = 10, 15


class Node(NamedTuple):
    id: str
    name: str
    cpus: float
    gpus: float


class NodeFailure(NamedTuple):
    status: Literal["failed", "lost"]
    reason: str


@contextlib.contextmanager
def connected(address: str) -> Iterator[list[Node]]:
    """Connect to an existing cluster, and yield its live nodes."""
    if address != "auto":
        _check_reachable(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise BenchsuiteError(
            f"cannot join the Ray cluster at {address}: {_last_line(error)} "
            "Run this on one of its nodes, with the same Ray and Python."
        ) from None
    try:
        yield _nodes()
    finally:
        ray.shutdown()


def run_on(
    nodes: Sequence[Node], options: Mapping[str, Any]
) -> Generator[tuple[Node, dict[str, Any] | NodeFailure], None, None]:
    """What `run_here` returns on each node, in the order of arrival."""
    task = ray.remote(max_retries=0, max_calls=1)(run_here)
    waiting = {
        task.options(
            num_cpus=node.cpus,
            num_gpus=node.gpus,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
        ).remote(dict(options)): node
        for node in nodes
    }
    try:
        while waiting:
            for done in ray.wait(list(waiting), timeout=1)[0]:
                yield waiting.pop(done), _result_of(done)
    finally:
        # This acts as Ctrl-C on each node, which then saves its unfinished round.
        for running in waiting:
            ray.cancel(running)
        if waiting:
            ray.wait(list(waiting), num_returns=len(waiting), timeout=_STOP_SECONDS)


def _result_of(done: Any) -> dict[str, Any] | NodeFailure:
    try:
        answer: dict[str, Any] = ray.get(done)
    except ray.exceptions.RayTaskError as error:
        if "No module named 'benchsuite" in str(error):
            return NodeFailure("failed", "its Ray cannot import benchsuite; install both together")
        return NodeFailure("failed", _last_line(error.cause))
    except ray.exceptions.RayError as error:
        return NodeFailure("lost", f"the node or its run died ({type(error).__name__})")
    return answer


def _nodes() -> list[Node]:
    alive = [node for node in ray.nodes() if node["Alive"]]
    names = Counter(node["NodeManagerHostname"] for node in alive)
    found = []
    for node in alive:
        name, offered = node["NodeManagerHostname"], node["Resources"]
        if names[name] > 1:
            name += f" ({node['NodeID'][:8]})"
        found.append(Node(node["NodeID"], name, offered.get("CPU", 0), offered.get("GPU", 0)))
    return sorted(found, key=lambda node: node.name)


def _check_reachable(address: str) -> None:
    """Ray would try for minutes, and would start a cluster of its own for `local`."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
        if not (host and port) or parts.scheme not in ("", "ray"):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{address!r} is not a Ray address; write HOST:PORT, ray://HOST:PORT or auto"
        ) from None
    if parts.scheme and not importlib.util.find_spec("grpc"):
        raise InputError(
            'a ray:// address needs Ray\'s client; `pip install "ray[client]"` adds it'
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BenchsuiteError(
            f"nothing answers at {address} ({error}); `ray start --head` prints the address"
        ) from None


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
