"""Autograd's anomaly detection, left on after debugging."""

import ast
from collections.abc import Iterator

from benchsuite_registry.analysis.changes import rewrites as r
from benchsuite_registry.analysis.changes import syntax as s
from benchsuite_registry.analysis.changes.project import ProjectCode
from benchsuite_registry.analysis.changes.proposal import Proposal, Rewrite
from benchsuite_registry.analysis.changes.situation import Situation, passes_through

_SWITCH = r"torch\.(autograd\.(anomaly_mode\.)?(set_)?detect_anomaly|set_anomaly_enabled)"


def propose(situation: Situation) -> Iterator[Proposal]:
    code = situation.code
    recording = situation.steady_share(lambda each: passes_through(each, r"traceback:"))
    found = [(call, _switched_off(code, call)) for call in code.calls(_SWITCH)]
    for trainer in code.calls(r"lightning\.Trainer"):
        given = code.option(trainer, "detect_anomaly")
        if given and not _is_off(given):
            found.append((trainer, [r.set_value(code, given, "False")]))
    found = [(call, rewrites) for call, rewrites in found if rewrites]
    # As a context manager, it may be off again when the step ends.
    in_block = any(isinstance(s.parent(call), ast.withitem) for call, _ in found)
    if not (found and (situation.facts.anomaly_detection or recording or in_block)):
        return
    trial = situation.evidence.tried.get("no-anomaly-detection")
    likely = recording + 0.15 * situation.model_share
    yield situation.proposal(
        "anomaly-detection",
        "Turn off anomaly detection",
        "Anomaly detection records a traceback for each operation. Turn it on only to find a NaN.",
        found[0][0],
        max(1 - 1 / trial.ratio.speedup, recording, 0.05) if trial else likely,
        [rewrite for _, rewrites in found for rewrite in rewrites],
    )


def _is_off(given: ast.expr) -> bool:
    return isinstance(given, ast.Constant) and not given.value


def _switched_off(code: ProjectCode, call: ast.Call) -> list[Rewrite]:
    if s.last_name(call) == "detect_anomaly":
        torch, imports = r.imported(code, call, "torch")
        return [*imports, r.replace(call, f"{torch}.autograd.set_detect_anomaly(False)")]
    given = s.argument(call, "mode", 0)
    return [r.set_value(code, given, "False")] if given and not _is_off(given) else []
