import statistics

import pytest

from benchsuite_runner.protocol import DEFAULT_TIMING
from benchsuite_runner.worker.probes import best_size
from benchsuite_runner.worker.timing import BlockTimer


class FakeDevice:
    """Work is queued at once and done later, as on a GPU. Time passes only when waited for."""

    def __init__(self, cost):
        self.now = self.busy_until = 0.0
        self.steps = self.waits = 0
        self._cost = cost

    def step(self):
        self.now += 1e-7
        self.busy_until = max(self.busy_until, self.now) + self._cost(self.steps)
        self.steps += 1

    def wait(self):
        self.now = max(self.now, self.busy_until)
        self.waits += 1

    def timed(self, **options):
        timer = BlockTimer(options.pop("wait", self.wait), clock=lambda: self.now, **options)
        timer.run(self.step)
        return timer


def per_step(timer):
    return statistics.median(seconds / steps for steps, seconds in timer.times.blocks)


@pytest.mark.parametrize("cost", [2e-6, 1e-3, 0.7, 30])
def test_it_times_the_work_and_not_the_queueing(cost):
    timer = FakeDevice(lambda _: cost).timed()
    assert per_step(timer) == pytest.approx(cost, rel=1e-3)
    assert len(timer.times.blocks) >= 3
    assert min(seconds for _, seconds in timer.times.blocks) >= 0.19


def test_the_fake_device_fools_a_timer_that_does_not_wait():
    timer = FakeDevice(lambda _: 1e-3).timed(
        wait=lambda: None, config={**DEFAULT_TIMING, "block_seconds": 0.002, "timed_seconds": 0.01}
    )
    assert per_step(timer) < 1e-6


def test_it_waits_only_at_the_ends_of_blocks():
    device = FakeDevice(lambda _: 1e-4)
    timer = device.timed()
    assert device.waits == 2 * (1 + len(timer.times.warmup) + len(timer.times.blocks))
    assert device.steps > 100 * device.waits


def test_work_queued_before_the_first_step_is_not_counted():
    device = FakeDevice(lambda _: 0.01)
    device.busy_until = 50
    assert device.timed().times.first_step_seconds == pytest.approx(0.01, rel=1e-3)


def test_the_first_step_and_a_slow_warm_up_stay_out_of_the_blocks():
    timer = FakeDevice(lambda step: 9 if step == 0 else 0.01 + 0.1 * 0.8**step).timed()
    assert timer.times.first_step_seconds == pytest.approx(9)
    assert timer.times.settled
    assert per_step(timer) == pytest.approx(0.01, rel=0.01)


def test_times_that_never_settle_end_the_warm_up_and_say_so():
    timer = FakeDevice(lambda step: 0.3 if step % 2 else 0.6).timed()
    assert not timer.times.settled
    assert 3 <= sum(seconds for _, seconds in timer.times.warmup) <= 4


def test_a_machine_ten_times_slower_takes_fewer_steps_in_the_same_time():
    fast, slow = FakeDevice(lambda _: 0.002), FakeDevice(lambda _: 0.02)
    fast.timed(), slow.timed()
    assert slow.steps < fast.steps / 5
    assert slow.now < 1.2 * fast.now


def test_blocks_hold_whole_bursts_of_a_parallel_loader():
    timer = FakeDevice(lambda step: 0.07 if step % 4 == 0 else 0).timed(step_multiple=4)
    assert per_step(timer) == pytest.approx(0.07 / 4, rel=1e-3)


def test_a_probe_continues_past_one_dip_and_stops_when_the_rate_is_flat():
    rates = {1: 100, 2: 90, 4: 200, 8: 201, 16: 199, 32: 900}
    tried = []

    def trial(size):
        tried.append(size)
        return size / rates[size]

    assert best_size(list(rates), float, trial, patience=2) == 8
    assert tried == [1, 2, 4, 8, 16]


def test_a_probe_keeps_its_best_size_when_the_next_does_not_fit():
    def trial(size):
        if size > 2:
            raise MemoryError
        return 0.001

    assert best_size([1, 2, 4], float, trial, patience=2) == 2


def test_a_later_turn_is_one_block_whose_lead_in_is_not_timed():
    slow_steps = set()
    device = FakeDevice(lambda step: 0.05 if step in slow_steps else 1e-3)
    timer = device.timed()
    blocks = len(timer.times.blocks)
    slow_steps.add(device.steps)
    timer.ask_for_block(lead_in_steps=5)
    timer.run(device.step)
    ((steps, seconds),) = timer.times.blocks[blocks:]
    assert seconds / steps == pytest.approx(1e-3, rel=1e-3)


def test_a_training_that_slows_after_750_steps_is_restarted_before_that():
    started = [0]
    device = FakeDevice(lambda step: 2e-5 if step - started[-1] < 750 else 4e-5)
    timer = device.timed(restart=lambda: started.append(device.steps))
    assert device.steps > 10_000 and timer.times.settled
    assert max(seconds / steps for steps, seconds in timer.times.blocks) < 2.1e-5
