"""The input pipeline in `tf.data`."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchsuite_runner.protocol import CaseSpec


def loader(case: CaseSpec, jpegs: list[bytes], threads: int) -> tuple[Iterator[Any], int]:
    side = case["workload"]["side"]

    def decode(jpeg: Any) -> Any:
        return tf.image.resize(tf.io.decode_jpeg(jpeg, channels=3), [side, side]) / 255

    parallel = tf.data.AUTOTUNE if case["recipe"].get("parallel_map") else None
    options = tf.data.Options()
    options.threading.private_threadpool_size = threads
    files = tf.data.Dataset.from_tensor_slices(jpegs).repeat()
    batches = files.map(decode, parallel).batch(case["batch_size"])
    return iter(batches.with_options(options)), 1
