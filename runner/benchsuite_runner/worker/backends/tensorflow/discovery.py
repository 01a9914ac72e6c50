"""TensorFlow's versions and the accelerators on which it can really run."""

import functools
import platform
import sys

import keras
import numpy as np
import PIL
import tensorflow as tf

from benchsuite_runner.protocol import Accelerator, Discovered
from benchsuite_runner.worker import cuda_driver
from benchsuite_runner.worker.device_checks import DeviceChecks


def discover(checks: DeviceChecks) -> Discovered:
    kind = "mps" if sys.platform == "darwin" else "cuda"
    gpus = tf.config.list_physical_devices("GPU")
    if kind == "cuda":
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)
    tf.config.set_soft_device_placement(False)
    uuids = cuda_driver.device_uuids()
    devices, problems = [], []
    for index, gpu in enumerate(gpus):
        details = tf.config.experimental.get_device_details(gpu)
        capability = details.get("compute_capability")
        name = f"{kind}:{index}"
        if reason := checks.failure(name, functools.partial(_try_real_work, index)):
            problems.append(f"{name}: {reason}")
            continue
        # Metal has no XLA.
        xla = kind == "cuda"
        if xla and (reason := checks.failure(f"{name} xla", functools.partial(_try_xla, index))):
            xla = False
            problems.append(
                f"{name}: XLA does not work on this GPU ({reason[:300]}). Keras would use it by "
                "default; here it runs without XLA, which the results record, and the variant "
                "compiled is unsupported"
            )
        model = details.get("device_name") if kind == "cuda" else None
        precisions = cuda_driver.native_precisions(capability or (6, 0))
        # TensorFlow leaves out cards that it cannot use; then the orders differ.
        uuid = uuids[index] if len(uuids) == len(gpus) else None
        devices.append(Accelerator(kind, index, precisions, model, uuid=uuid, xla=xla))
    built = tf.sysconfig.get_build_info()
    libraries = {
        "keras": keras.__version__,
        "cuda": built.get("is_cuda_build") and built.get("cuda_version"),
        "cudnn": built.get("is_cuda_build") and built.get("cudnn_version"),
        "cuda_architectures": " ".join(built.get("cuda_compute_capabilities", [])),
        "numpy": np.__version__,
        "pillow": PIL.__version__,
    }
    versions = {name: str(value) for name, value in libraries.items() if value}
    return Discovered(tf.__version__, platform.python_version(), versions, devices, problems)


def _try_real_work(index: int) -> None:
    with tf.device(f"GPU:{index}"):
        ones = tf.ones([1, 4, 4, 1])
        if tf.nn.conv2d(ones + ones, tf.reshape(ones, [4, 4, 1, 1]), 1, "VALID").numpy() != 32:
            raise RuntimeError("a small convolution gave the wrong answer")


def _try_xla(index: int) -> None:
    """Aborts the process on a GPU that is newer than XLA's PTX version. `pow` needs libdevice."""
    step = tf.function(lambda x: tf.reduce_sum(x**x), jit_compile=True, autograph=False)
    with tf.device(f"GPU:{index}"):
        if abs(step(tf.constant([2.0, 3.0])).numpy() - 31) > 0.01:
            raise RuntimeError("a compiled step gave the wrong answer")
