"""The one gateway to NVML. No driver is a normal case, and a query that fails is None."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pynvml

from benchsuite_runner.schema.fingerprint import Gpu

_NO_DRIVER = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
_PROBLEMS = {
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "the NVIDIA driver and its library differ in version; restart the machine"
    ),
    pynvml.NVML_ERROR_GPU_IS_LOST: "a GPU has fallen off the bus; restart the machine",
    pynvml.NVML_ERROR_NO_PERMISSION: "this user may not use the GPU; check /dev/nvidia*",
}
# NVML's bits. Idling and clocks that the user set are not throttling.
_THROTTLE_REASONS = {
    0x04: "power_cap",
    0x08: "hardware_slowdown",
    0x20: "thermal",
    0x40: "hardware_thermal",
    0x80: "power_brake",
}


@dataclass(frozen=True)
class GpuReading:
    load: float | None
    memory_mib: float | None
    watts: float | None
    joules: float | None
    mhz: float | None
    celsius: float | None
    pcie_generation: int | None
    pcie_width: int | None
    throttle_reasons: frozenset[str] | None


def _ask(function: str, *arguments: object) -> Any:
    """None also where this driver, or this version of pynvml, lacks the function."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            answer = getattr(pynvml, function)(*arguments)
    except (pynvml.NVMLError, AttributeError):
        return None
    return answer.decode() if isinstance(answer, bytes) else answer


def _ask_either(newer: str, older: str, *arguments: object) -> Any:
    answer = _ask(newer, *arguments)
    return _ask(older, *arguments) if answer is None else answer


def _scaled(value: int | None, divisor: int) -> float | None:
    return None if value is None else value / divisor


class Nvml:
    """`problem` is set where there is a driver but something is wrong with it."""

    def __init__(self) -> None:
        self.problem: str | None = None
        self.started = False
        self._handles: list[Any] = []

    def __enter__(self) -> Nvml:
        with self._noting_problems():
            pynvml.nvmlInit()
            self.started = True
            for index in range(pynvml.nvmlDeviceGetCount()):
                handle = None
                with self._noting_problems():
                    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                self._handles.append(handle)
        return self

    def __exit__(self, *_: object) -> None:
        if self.started:
            _ask("nvmlShutdown")

    def driver_version(self) -> str | None:
        return (_ask("nvmlSystemGetDriverVersion") or None) if self.started else None

    def gpus(self) -> list[Gpu]:
        """A GPU that cannot be reached is listed with nothing known of it."""
        return [Gpu() if handle is None else _describe(handle) for handle in self._handles]

    def find(self, uuid: str | None) -> Any:
        """The handle of a CUDA device. Without a UUID, only a lone GPU is certain."""
        if uuid is None:
            return self._handles[0] if len(self._handles) == 1 else None
        reachable = (handle for handle in self._handles if handle is not None)
        return next((h for h in reachable if _ask("nvmlDeviceGetUUID", h) == uuid), None)

    def read(self, handle: Any) -> GpuReading:
        use = _ask("nvmlDeviceGetUtilizationRates", handle)
        memory = _ask("nvmlDeviceGetMemoryInfo", handle)
        bits = _ask_either(
            "nvmlDeviceGetCurrentClocksEventReasons",
            "nvmlDeviceGetCurrentClocksThrottleReasons",
            handle,
        )
        reasons = frozenset(name for bit, name in _THROTTLE_REASONS.items() if bit & (bits or 0))
        return GpuReading(
            load=None if use is None else use.gpu / 100,
            memory_mib=None if memory is None else memory.used / 2**20,
            watts=_scaled(_ask("nvmlDeviceGetPowerUsage", handle), 1000),
            joules=_scaled(_ask("nvmlDeviceGetTotalEnergyConsumption", handle), 1000),
            mhz=_ask("nvmlDeviceGetClockInfo", handle, pynvml.NVML_CLOCK_SM),
            celsius=_ask_either(
                "nvmlDeviceGetTemperatureV",
                "nvmlDeviceGetTemperature",
                handle,
                pynvml.NVML_TEMPERATURE_GPU,
            ),
            pcie_generation=_ask("nvmlDeviceGetCurrPcieLinkGeneration", handle),
            pcie_width=_ask("nvmlDeviceGetCurrPcieLinkWidth", handle),
            throttle_reasons=None if bits is None else reasons,
        )

    @contextlib.contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except pynvml.NVMLError as error:
            if error.value not in _NO_DRIVER:
                self.problem = _PROBLEMS.get(error.value, f"NVML failed with code {error.value}")


def _describe(handle: Any) -> Gpu:
    memory = _ask("nvmlDeviceGetMemoryInfo", handle)
    capability = _ask("nvmlDeviceGetCudaComputeCapability", handle)
    mig = _ask("nvmlDeviceGetMigMode", handle)
    is_split = None if mig is None else mig[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    if is_split and (part := _first_mig_part(handle)) is not None:
        # CUDA uses one slice. Its name and memory keep it from pooling with a whole card.
        name, memory = _ask("nvmlDeviceGetName", part), _ask("nvmlDeviceGetMemoryInfo", part)
    else:
        name = _ask("nvmlDeviceGetName", handle)
    return Gpu(
        model=name or None,
        memory_mib=(memory.total >> 20 if memory is not None else 0) or None,
        compute_capability=capability and "{}.{}".format(*capability),
        cores=_ask("nvmlDeviceGetNumGpuCores", handle) or None,
        power_limit_watts=_scaled(_ask("nvmlDeviceGetEnforcedPowerLimit", handle) or None, 1000),
        max_pcie_generation=_ask("nvmlDeviceGetMaxPcieLinkGeneration", handle) or None,
        max_pcie_width=_ask("nvmlDeviceGetMaxPcieLinkWidth", handle) or None,
        mig=is_split,
    )


def _first_mig_part(handle: Any) -> Any:
    count = _ask("nvmlDeviceGetMaxMigDeviceCount", handle) or 0
    parts = (_ask("nvmlDeviceGetMigDeviceHandleByIndex", handle, n) for n in range(count))
    return next((part for part in parts if part is not None), None)
