"""The environment variables that a worker gets, and those worth recording."""

import os
import re
import sys
from pathlib import Path

# The user's own switches that change speed. They stay in force, so the bundle shows them.
_RECORDED = (
    "ATEN_CPU_CAPABILITY",
    "CUDA_LAUNCH_BLOCKING",
    "DNNL_MAX_CPU_ISA",
    "KMP_BLOCKTIME",
    "MKL_DYNAMIC",
    "MKL_ENABLE_INSTRUCTIONS",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_PROC_BIND",
    "OMP_WAIT_POLICY",
    "ONEDNN_DEFAULT_FPMATH_MODE",
    "ONEDNN_MAX_CPU_ISA",
    "TF_ENABLE_ONEDNN_OPTS",
)
# These can hold paths.
_RECORDED_AS_SET = ("LD_PRELOAD", "TF_XLA_FLAGS", "XLA_FLAGS")
# Every variable that `doctor` suspects.
_USER_SETTING = re.compile(
    r"(OMP|GOMP|KMP|MKL|ONEDNN|DNNL|MKLDNN|ATEN|MALLOC|XLA|PYTORCH|TORCH)_\w+"
    # Not every TF_: Terraform's variables start so too.
    r"|TF_(ENABLE|DISABLE|NUM|XLA|DETERMINISTIC|CUDNN|GPU|FORCE|USE|ONEDNN|MKL)_\w+"
    r"|CUDA_LAUNCH_BLOCKING|LD_PRELOAD|GLIBC_TUNABLES|PYTHON(MALLOC|TRACEMALLOC|DEVMODE)"
)


def worker_environment(
    scratch: Path, device: str | None = None, threads: int | None = None
) -> dict[str, str]:
    environment = {
        "KERAS_BACKEND": "tensorflow",
        "KERAS_HOME": str(scratch / "keras"),
        "TF_CPP_MIN_LOG_LEVEL": "1",
        # A cache from an earlier run would hide the cost of compiling.
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        "TRITON_CACHE_DIR": str(scratch / "triton"),
        # An operation that Metal lacks must fail, not move to the CPU.
        "PYTORCH_ENABLE_MPS_FALLBACK": "0",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    if sys.platform == "win32":
        del environment["GLOO_SOCKET_IFNAME"]
    if device == "cpu":
        # Keras turns XLA on wherever it sees a GPU, even one that it does not use.
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
        # With Triton installed, importing IPEX or the compiler starts a process for GPU kernels.
        # That takes a core for seconds, while the first case is timed.
        environment["TORCH_WARM_POOL"] = "0"
    if threads:
        environment.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
    return environment


def recorded_environment() -> dict[str, str]:
    values = {name: os.environ.get(name, "")[:50] for name in _RECORDED}
    values |= {name: "set" for name in _RECORDED_AS_SET if os.environ.get(name)}
    return {name: value for name, value in values.items() if value}


def user_settings() -> dict[str, str]:
    return {k: value for k, value in sorted(os.environ.items()) if _USER_SETTING.fullmatch(k)}
