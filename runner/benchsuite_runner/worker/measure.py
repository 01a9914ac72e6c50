"""Measures one case: set it up, check it, and time it in as many turns as the manager gives."""

import gc
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchsuite_runner.protocol import CaseMeasured, CaseSpec
from benchsuite_runner.worker import cartpole, checks, images, probes, seeded
from benchsuite_runner.worker.backends.base import Backend, Network
from benchsuite_runner.worker.timing import BlockTimer

_frozen_modules: set[str] = set()


class _TimedLoop(NamedTuple):
    """`run` takes the blocks that the timer asks for. `check` raises if the work was wrong."""

    timer: BlockTimer
    run: Callable[[], None]
    check: Callable[[], None]


@dataclass
class LoadedCase(CaseMeasured):
    """A case that has had its first turn, and stays in memory for more."""

    _backend: Backend
    _case: CaseSpec
    _loop: _TimedLoop

    def another_block(self, lead_in_steps: int = 0) -> None:
        self._backend.activate(self._case)
        self._loop.timer.ask_for_block(lead_in_steps)
        self._loop.run()

    def check(self) -> None:
        self._loop.check()

    def event(self) -> CaseMeasured:
        return CaseMeasured(self.times, self.window, self.settings)


def measure(backend: Backend, case: CaseSpec, *, cold: bool, alone: bool = True) -> LoadedCase:
    """The first turn. `alone` means that no other case is loaded."""
    began = time.perf_counter()
    if alone:
        backend.reset()
    if not cold:
        _collect_garbage()
    backend.prepare(case)
    loop = _KINDS[case["workload"]["kind"]](backend, case)
    loop.run()
    loop.check()
    times = loop.timer.times
    times.setup_seconds, times.cold = loop.timer.first_began - began, cold
    times.peak_memory_mib = backend.peak_memory_mib()
    return LoadedCase(times, loop.timer.window, backend.settings(), backend, case, loop)


def _collect_garbage() -> None:
    """Free the cases that have ended, so that they are in neither this one's time nor its memory.

    Objects that survive a case with new imports mostly belong to the framework, so they are
    frozen and not scanned again. The cold case runs before any of this, as in a user's process.
    """
    gc.collect()
    if not _frozen_modules.issuperset(sys.modules):
        _frozen_modules.update(sys.modules)
        gc.freeze()


def _timer(
    backend: Backend,
    case: CaseSpec,
    step_multiple: int = 1,
    restart: Callable[[], None] | None = None,
) -> BlockTimer:
    return BlockTimer(
        backend.synchronize,
        case["timing"],
        max_across_ranks=backend.max_across_ranks,
        step_multiple=step_multiple,
        restart=restart,
    )


def _check_reference(case: CaseSpec, output: seeded.Array) -> None:
    checks.check_close(checks.sample_of(output), case["reference"], case["tolerance"])


def _probe(backend: Backend, case: CaseSpec) -> _TimedLoop:
    operation, size, work = probes.best_operation(backend, case)
    timer = _timer(backend, case)
    timer.times.size, timer.times.work = size, work
    return _TimedLoop(
        timer,
        lambda: timer.run(operation.step),
        lambda: checks.check_finite(operation.head(), "the output"),
    )


def _infer(backend: Backend, case: CaseSpec) -> _TimedLoop:
    """The timed steps take the fixed input themselves, so nothing runs before the first."""
    network = backend.network(case)
    network.check_placement()
    step = network.predictor(np.repeat(seeded.fixed_input(case["workload"]), case["batch_size"], 0))
    timer = _timer(backend, case)

    def check() -> None:
        output = step()
        checks.check_finite(output, "the output")
        _check_reference(case, output)

    return _TimedLoop(timer, lambda: timer.run(step), check)


def _train(backend: Backend, case: CaseSpec) -> _TimedLoop:
    definition = case["workload"]
    network: Network = backend.network(case)
    network.check_placement()
    _check_reference(case, network.untimed_output(seeded.fixed_input(definition)))
    before = network.watched_weights()
    timer = _timer(backend, case, restart=network.restart)

    def check() -> None:
        checks.check_finite(network.loss(), "the loss")
        checks.check_trained(before, network.watched_weights())

    if definition["kind"] == "dqn":
        agent = cartpole.Agent(network, definition, case["batch_size"])
        return _TimedLoop(timer, lambda: timer.run(agent.step, network.loss), check)
    train = network.trainer(seeded.batches(definition, case["batch_size"]))
    return _TimedLoop(timer, lambda: train(timer), check)


def _pipeline(backend: Backend, case: CaseSpec) -> _TimedLoop:
    jpegs = images.jpegs(case["workload"])
    first = backend.first_image(next(backend.loader(case, jpegs)[0]))
    images.check_first_image(case["workload"], first)
    loader, together = backend.loader(case, jpegs)
    timer = _timer(backend, case, together)
    return _TimedLoop(timer, lambda: timer.run(lambda: next(loader)), lambda: None)


def _custom(backend: Backend, case: CaseSpec) -> _TimedLoop:
    """The user's own model has no reference output, so only finiteness can be checked."""
    model = backend.profiled_model(case)
    step, restart = model.trial({})
    timer = _timer(backend, case, restart=restart)

    def check() -> None:
        model.check()
        model.note_tokens(timer.times)

    return _TimedLoop(timer, lambda: timer.run(step), check)


_KINDS = {
    "probe": _probe,
    "infer": _infer,
    "train": _train,
    "dqn": _train,
    "pipeline": _pipeline,
    "custom": _custom,
}
