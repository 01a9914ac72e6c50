"""GPUs' names, as people type them and as drivers report them."""

import pytest

from benchsuite_registry.catalogue.gpus import COMMON_GPUS, all_gpus
from benchsuite_registry.catalogue.names import gpu_of, gpus_named


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("rtx 4060", "GeForce RTX 4060"),
        ("RTX4060", "GeForce RTX 4060"),
        ("ＲＴＸ　４０６０", "GeForce RTX 4060"),
        ("4060 laptop", "GeForce RTX 4060 Laptop"),
        ("NVIDIA GeForce RTX 4060 Laptop GPU", "GeForce RTX 4060 Laptop"),
        ("4050", "GeForce RTX 4050 Laptop"),
        ("4060ti 16gb", "GeForce RTX 4060 Ti 16 GB"),
        ("4070 Ti Super", "GeForce RTX 4070 Ti SUPER"),
        ("3060", "GeForce RTX 3060 12 GB"),
        ("gtx 1650", "GeForce GTX 1650"),
        ("GeForce RTX 2060 with Max-Q Design", "GeForce RTX 2060 Max-Q"),
        ("NVIDIA A100-SXM4-80GB", "A100 SXM4 80 GB"),
        ("NVIDIA A100 80GB PCIe", "A100 PCIe 80 GB"),
        ("NVIDIA H100 80GB HBM3", "H100 SXM5 80 GB"),
        ("Tesla P100-PCIE-16GB", "Tesla P100 PCIe 16 GB"),
        ("NVIDIA RTX 4000 Ada Generation Laptop GPU", "RTX 4000 Laptop Ada Generation"),
        ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", "RTX PRO 6000 Blackwell"),
        ("NVIDIA TITAN X (Pascal)", "TITAN X Pascal"),
        ("l4", "L4"),
        ("1x T4", "Tesla T4"),
        ("rx 7900 xtx", "Radeon RX 7900 XTX"),
        ("7900xt", "Radeon RX 7900 XT"),
        ("AMD Radeon 780M Graphics", "Radeon 780M"),
        ("Intel(R) Arc(TM) A770 Graphics", "Arc A770"),
        ("m3 pro", "Apple M3 Pro (18-core GPU)"),
        ("MacBook Pro M3", "Apple M3 (10-core GPU)"),
        ("M3Max 30-core", "Apple M3 Max (30-core GPU)"),
        ("m4", "Apple M4 (10-core GPU)"),
        ("tesla m4", "Tesla M4"),
    ],
)
def test_a_name_means_one_card(name, meant):
    assert gpu_of(name).name == meant


@pytest.mark.parametrize(
    "name",
    ["2x t4", "t4 x2", "rx 4060", "4061", "a100 laptop", "rtx", "NVIDIA A100-SXM4-40GB MIG 1g.5gb"],
)
def test_what_is_not_one_known_card_is_not_guessed(name):
    assert gpus_named(name) == []


def test_the_memory_that_a_driver_reports_tells_versions_apart():
    assert gpu_of("NVIDIA GeForce RTX 3060", 8192).name == "GeForce RTX 3060 8 GB"
    assert gpu_of("NVIDIA H200", 143771).memory_gib == 141


def test_every_card_is_found_by_its_own_name_and_id():
    assert all(map(gpu_of, COMMON_GPUS))
    assert all(gpus_named(name) == [spec] for name, spec in all_gpus().items())
    assert gpus_named(gpu_of("l4").machine_id) == [gpu_of("l4")]


@pytest.mark.parametrize(
    ("name", "tf32", "half"),
    [("a100", 156, 312), ("h100 sxm 80gb", 495, 989), ("rtx 4090", 82.6, 165), ("t4", 0, 65)],
)
def test_tensor_core_rates_are_the_data_sheets(name, tf32, half):
    spec = gpu_of(name)
    rates = [(factor or 0) * spec.flops / 1e12 for factor in (spec.tf32_factor, spec.half_factor)]
    assert rates == pytest.approx([tf32, half], rel=0.02)
    assert gpu_of("gtx 1660").half_factor is None
