"""Measures one case: set it up, check it, time it, and check it again."""

import gc
import sys
import time

import numpy as np

from benchsuite_runner.protocol import CaseMeasured, CaseSpec
from benchsuite_runner.worker import cartpole, checks, images, probes, seeded
from benchsuite_runner.worker.backends.base import Backend, Network
from benchsuite_runner.worker.timing import BlockTimer

_frozen_modules: set[str] = set()


def measure(backend: Backend, case: CaseSpec, *, cold: bool) -> CaseMeasured:
    began = time.perf_counter()
    backend.reset()
    if not cold:
        _collect_garbage()
    backend.prepare(case)
    timer = _KINDS[case["workload"]["kind"]](backend, case)
    times = timer.times
    times.setup_seconds, times.cold = timer.first_began - began, cold
    times.peak_memory_mib = backend.peak_memory_mib()
    return CaseMeasured(times, timer.window, backend.settings())


def _collect_garbage() -> None:
    """Free the previous case, so that it is in neither this one's time nor its peak memory.

    Objects that survive a case with new imports mostly belong to the framework, so they are
    frozen and not scanned again. The cold case runs before any of this, as in a user's process.
    """
    gc.collect()
    if not _frozen_modules.issuperset(sys.modules):
        _frozen_modules.update(sys.modules)
        gc.freeze()


def _timer(backend: Backend, case: CaseSpec, step_multiple: int = 1) -> BlockTimer:
    return BlockTimer(
        backend.synchronize,
        case["timing"],
        max_across_ranks=backend.max_across_ranks,
        step_multiple=step_multiple,
    )


def _check_reference(case: CaseSpec, output: seeded.Array) -> None:
    checks.check_close(checks.sample_of(output), case["reference"], case["tolerance"])


def _probe(backend: Backend, case: CaseSpec) -> BlockTimer:
    operation, size, work = probes.best_operation(backend, case)
    timer = _timer(backend, case)
    timer.run(operation.step)
    checks.check_finite(operation.head(), "the output")
    timer.times.size, timer.times.work = size, work
    return timer


def _infer(backend: Backend, case: CaseSpec) -> BlockTimer:
    """The timed steps take the fixed input themselves, so nothing runs before the first."""
    network = backend.network(case)
    network.check_placement()
    step = network.predictor(np.repeat(seeded.fixed_input(case["workload"]), case["batch_size"], 0))
    timer = _timer(backend, case)
    timer.run(step)
    output = step()
    checks.check_finite(output, "the output")
    _check_reference(case, output)
    return timer


def _train(backend: Backend, case: CaseSpec) -> BlockTimer:
    definition = case["workload"]
    network: Network = backend.network(case)
    network.check_placement()
    _check_reference(case, network.untimed_output(seeded.fixed_input(definition)))
    before = network.watched_weights()
    timer = _timer(backend, case)
    if definition["kind"] == "dqn":
        timer.run(cartpole.Agent(network, definition, case["batch_size"]).step, network.loss)
    else:
        network.train(seeded.batches(definition, case["batch_size"]), timer)
    checks.check_finite(network.loss(), "the loss")
    checks.check_trained(before, network.watched_weights())
    return timer


def _pipeline(backend: Backend, case: CaseSpec) -> BlockTimer:
    jpegs = images.jpegs(case["workload"])
    first = backend.first_image(next(backend.loader(case, jpegs)[0]))
    images.check_first_image(case["workload"], first)
    loader, together = backend.loader(case, jpegs)
    timer = _timer(backend, case, together)
    timer.run(lambda: next(loader))
    return timer


def _custom(backend: Backend, case: CaseSpec) -> BlockTimer:
    """The user's own model has no reference output, so only finiteness can be checked."""
    model, timer = backend.profiled_model(case), _timer(backend, case)
    with model.stepping({}) as step:
        timer.run(step)
    model.check()
    return timer


_KINDS = {
    "probe": _probe,
    "infer": _infer,
    "train": _train,
    "dqn": _train,
    "pipeline": _pipeline,
    "custom": _custom,
}
