"""Compares the worker's timer with a device's own clock."""

import time

from benchsuite_runner.worker.timing import BlockTimer


def timer_ratio(wait, queue_work, device_seconds, clock=time.perf_counter):
    """One block's time by the worker's timer, over its time by the device's clock.

    `device_seconds(work)` queues the work between two marks, and returns a function that waits for
    the second mark and gives the time between them. Twice as much work is queued before the block,
    so the ratio is near 3 without the first wait, and near 0 without the second.
    """
    timer = BlockTimer(wait, clock=clock)
    queue_work()
    queue_work()
    timer.begin()
    elapsed = device_seconds(queue_work)
    timer.end()
    return timer.times.first_step_seconds / elapsed()
