"""`ab` and `fix` leave out TensorFlow's random wait when a `tf.data` iterator is deleted."""

import math

from benchsuite_runner.manager.pairs import AbSide, PairTimer
from benchsuite_runner.script_spec import ScriptSpec
from tests.support.files import write

# It moves the clock on in place of waiting. TensorFlow closes the generator with its iterator.
SCRIPT = """
import time
clock, skipped = time.perf_counter, []
time.perf_counter = lambda: clock() + sum(skipped)
import tensorflow as tf

def numbers():
    try:
        while True:
            yield 1.0
    finally:
        skipped.append(10_000)

data = tf.data.Dataset.from_generator(numbers, output_signature=tf.TensorSpec(()))
for epoch in range(2):
    for _ in data:
        skipped.append(1000)
        break
assert sum(skipped) == 22_000
"""


def test_a_wait_in_the_deletion_is_not_timed_and_the_rest_of_the_epoch_is(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    spec = ScriptSpec(str(write(tmp_path / "train.py", SCRIPT)))
    sides = [AbSide(letter, spec) for letter in "AB"]
    times = PairTimer(sides, scratch, None, {}, math.inf, starts_together=True).time_pair()
    assert (times.a // 1000, times.b // 1000) == (2, 2)
