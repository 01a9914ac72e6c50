"""Runs the suite on every node of a cluster, and stores each bundle as it arrives."""

import importlib.util
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from benchsuite.flows import bundle_file
from benchsuite.flows.run import FinishedRun, store_run
from benchsuite_registry.store.store import Store
from benchsuite_runner.errors import BenchsuiteError, InputError
from benchsuite_runner.schema.reading import read_bundle


@dataclass
class NodeReport:
    node: str
    status: Literal["stored", "skipped", "failed", "lost", "stopped"] = "stopped"
    reason: str | None = None
    host_id: str | None = None
    run_id: str | None = None


def measure_fleet(
    address: str, options: Mapping[str, Any], store: Store, progress: Callable[[str], None]
) -> list[NodeReport]:
    """One report for each node. `options` are those of `benchsuite.run`."""
    if not importlib.util.find_spec("ray"):
        raise InputError('fleet needs Ray; in a clone, `pip install ".[fleet]"` adds it')
    from benchsuite.fleet import cluster

    with cluster.connected(address) as nodes:
        reports = {node: NodeReport(node.name) for node in nodes}
        usable = [node for node in nodes if node.cpus]
        if not usable:
            raise InputError("no node of this cluster offers a CPU; start one with `ray start`")
        for node in nodes:
            if not node.cpus:
                reports[node].status, reports[node].reason = "skipped", "it offers Ray no CPU"
        progress(f"Measuring {len(usable)} of {len(nodes)} nodes, each as soon as it is free.")
        answers = cluster.run_on(usable, options)
        try:
            for count, (node, answer) in enumerate(answers, 1):
                report = reports[node]
                if isinstance(answer, cluster.NodeFailure):
                    report.status, report.reason = answer
                else:
                    for notice in answer["notices"]:
                        progress(f"{node.name}: {notice}")
                    _save_and_store(answer["bundle"], store, report)
                outcome = ": ".join(filter(None, (report.status, report.reason)))
                progress(f"[{count}/{len(usable)}] {node.name}: {outcome}")
        except KeyboardInterrupt:
            answers.close()
            progress("Stopped. `benchsuite run --resume` on a node finishes its run.")
    return list(reports.values())


def _save_and_store(content: bytes, store: Store, report: NodeReport) -> None:
    try:
        path = bundle_file.new_path(None)
        # Save first, so that a newer node's bundle is kept even if this release cannot read it.
        bundle_file.save(content, path)
        bundle = read_bundle(content).bundle
        report.host_id, report.run_id = bundle.host_id, bundle.run_id
        store_run(FinishedRun(bundle, path), store)
    except BenchsuiteError as error:
        report.status, report.reason = "failed", str(error)
        return
    if reason := bundle.total_failure:
        report.status, report.reason = "failed", f"every case failed, the first with: {reason}"
    else:
        report.status = "stored"
