"""A stand-in for NVIDIA's C library, below the real `pynvml`.

Its functions take the C arguments and return the C status codes, so every signature, structure
and exception that the gateway meets is pynvml's own. The values are made up.
"""

import ctypes

import pynvml

T4 = {
    "Name": b"Tesla T4",
    "MemoryInfo": {"total": 15360 << 20, "used": 512 << 20},
    "CudaComputeCapability": (7, 5),
    "NumGpuCores": 2560,
    "EnforcedPowerLimit": 70_000,
    "MaxPcieLinkGeneration": 3,
    "MaxPcieLinkWidth": 16,
    "CurrPcieLinkGeneration": 3,
    "CurrPcieLinkWidth": 8,
    "UtilizationRates": {"gpu": 90},
    "PowerUsage": 65_000,
    "TotalEnergyConsumption": 1_000_000,
    "ClockInfo": 1500,
    "Temperature": 70,
    "CurrentClocksEventReasons": 0x01 | 0x04 | 0x20,
}


def _write(pointer, value):
    if isinstance(value, bytes):
        pointer.value = value
    elif isinstance(value, dict):
        for name, member in value.items():
            setattr(pointer._obj, name, member)
    else:
        pointer._obj.value = value


class FakeLibrary:
    """Each card is a dictionary of answers, or the error code that its handle gives."""

    def __init__(self, cards, init=0, absent=()):
        self.cards, self.count, self.init, self.absent = list(cards), len(cards), init, absent
        self.open = 0

    def nvmlInitWithFlags(self, _flags):
        self.open += not self.init
        return self.init

    def nvmlShutdown(self):
        self.open -= 1
        return 0

    def nvmlSystemGetDriverVersion(self, buffer, _size):
        _write(buffer, b"550.90.07")
        return 0

    def nvmlDeviceGetCount_v2(self, count):
        _write(count, self.count)
        return 0

    def nvmlDeviceGetHandleByIndex_v2(self, index, handle):
        if isinstance(card := self.cards[index.value], int):
            return card
        ctypes.cast(handle, ctypes.POINTER(ctypes.c_void_p))[0] = index.value + 1
        return 0

    def nvmlDeviceGetMigDeviceHandleByIndex(self, device, index, handle):
        if (part := self._card(device)["parts"].get(index.value)) is None:
            return pynvml.NVML_ERROR_NOT_FOUND
        self.cards.append(part)
        return self.nvmlDeviceGetHandleByIndex_v2(ctypes.c_uint(len(self.cards) - 1), handle)

    def __getattr__(self, function):
        name = function.removeprefix("nvmlDeviceGet")
        if name == function or name in self.absent:
            raise AttributeError(function)
        name = name.replace("Throttle", "Event")

        def answer(device, *arguments):
            card = self._card(device)
            if error := card.get("error"):
                return error
            if (value := card.get(name.removesuffix("V"))) is None:
                return pynvml.NVML_ERROR_NOT_SUPPORTED
            outputs = [a for a in arguments if hasattr(a, "_obj") or isinstance(a, ctypes.Array)]
            values = {"TemperatureV": ({"temperature": value},)}.get(name, value)
            for output, one in zip(
                outputs, values if type(values) is tuple else [values], strict=True
            ):
                _write(output, one)
            return 0

        return answer

    def _card(self, device):
        return self.cards[ctypes.cast(device, ctypes.c_void_p).value - 1]


def install(monkeypatch, *cards, **options):
    library = FakeLibrary(cards, **options)
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return library
