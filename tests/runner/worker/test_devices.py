"""The calls that each kind of device gets, checked against the real framework's signatures."""

from unittest import mock

import pytest
import torch

from benchsuite_runner.worker.backends.pytorch.devices import TorchDevices
from benchsuite_runner.worker.cuda_driver import native_precisions


@pytest.mark.parametrize("kind", ["cuda", "xpu"])
def test_every_device_in_use_is_waited_for(kind):
    names = ("set_device", "synchronize", "empty_cache", "reset_peak_memory_stats")
    patches = dict.fromkeys([*names, "max_memory_allocated", "memory_allocated"], mock.DEFAULT)
    with mock.patch.multiple(getattr(torch, kind), autospec=True, **patches) as api:
        api["max_memory_allocated"].side_effect = lambda index: index * 2**20
        api["memory_allocated"].return_value = 2**20
        devices = TorchDevices(kind, [1, 3])
        devices.synchronize()
        devices.reset_memory()
        assert devices.first == torch.device(kind, 1)
        assert api["synchronize"].call_args_list == [mock.call(1), mock.call(3)]
        assert api["reset_peak_memory_stats"].call_count == 2
        assert devices.peak_memory_mib() == 3 - 1


def test_metal_is_waited_for():
    patches = dict.fromkeys(["synchronize", "driver_allocated_memory"], mock.DEFAULT)
    with mock.patch.multiple(torch.mps, autospec=True, **patches) as api:
        api["driver_allocated_memory"].return_value = 5 * 2**20
        devices = TorchDevices("mps", [0])
        devices.synchronize()
        api["synchronize"].assert_called_once_with()
        assert devices.peak_memory_mib() == 5


@pytest.mark.parametrize(
    ("capability", "precisions"),
    [
        ((5, 2), {"fp32"}),
        ((6, 0), {"fp32", "fp16"}),
        ((6, 1), {"fp32"}),
        ((7, 5), {"fp32", "fp16"}),
        ((8, 6), {"fp32", "fp16", "tf32", "bf16"}),
    ],
)
def test_a_card_offers_only_its_native_precisions(capability, precisions):
    assert set(native_precisions(capability)) == precisions
