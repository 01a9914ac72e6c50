"""CUDA's own view of its devices, which is in another order than NVML's and has their UUIDs."""

import ctypes
import sys
import uuid


def device_uuids() -> list[str]:
    """In CUDA's order, as NVML spells them. Empty without an NVIDIA driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    uuids = []
    for ordinal in range(count.value):
        device, raw = ctypes.c_int(), ctypes.create_string_buffer(16)
        if driver.cuDeviceGet(ctypes.byref(device), ordinal) or driver.cuDeviceGetUuid(raw, device):
            return []
        uuids.append(f"GPU-{uuid.UUID(bytes=raw.raw)}")
    return uuids


def native_precisions(capability: tuple[int, int]) -> list[str]:
    """Consumer Pascal (6.1) accepts fp16 but runs it far slower than fp32."""
    half = capability >= (7, 0) or capability in ((5, 3), (6, 0), (6, 2))
    if capability >= (8, 0):
        return ["fp32", "fp16", "tf32", "bf16"]
    return ["fp32", "fp16"] if half else ["fp32"]
