"""What differs between cpu, cuda (ROCm too), mps and xpu."""

import torch

_MIB = 2**20


class TorchDevices:
    """The devices that one worker uses. The first holds the weights."""

    def __init__(self, kind: str, indices: list[int]) -> None:
        self.kind, self.indices = kind, indices
        self._indexed = kind not in ("cpu", "mps")
        self._api = None if kind == "cpu" else getattr(torch, kind)
        self.first = torch.device(kind, indices[0]) if self._indexed else torch.device(kind)
        # What other cases hold, which is no part of this one's peak.
        self._held_bytes = 0
        if self._api and self._indexed:
            self._api.set_device(indices[0])

    def synchronize(self) -> None:
        if self._api and self._indexed:
            for index in self.indices:
                self._api.synchronize(index)
        elif self._api:
            self._api.synchronize()

    def reset_memory(self) -> None:
        if self._api:
            self._api.empty_cache()
            if hasattr(self._api, "reset_peak_memory_stats"):
                for index in self.indices:
                    self._api.reset_peak_memory_stats(index)
                self._held_bytes = self._api.memory_allocated(self.indices[0])
            elif self.kind == "mps":
                self._held_bytes = self._api.current_allocated_memory()

    def peak_memory_mib(self) -> float | None:
        if not self._api:
            return None
        if self.kind == "mps":
            # Metal keeps no peak, but its allocator holds on to what it needed.
            return float(max(self._api.driver_allocated_memory() - self._held_bytes, 0) / _MIB)
        if not hasattr(self._api, "max_memory_allocated"):
            return None
        peak = max(map(self._api.max_memory_allocated, self.indices))
        return float((peak - self._held_bytes) / _MIB)
