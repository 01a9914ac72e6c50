import pytest

from benchsuite_runner.fingerprint import cards, linux
from benchsuite_runner.fingerprint.tree import Tree
from benchsuite_runner.hardware.cards import Card


def sysfs(root, vendor, device, gfx=None):
    files = {"class": "0x030000", "vendor": vendor, "device": device}
    # Windows allows no colon in a name.
    files = {f"sys/bus/pci/devices/0000-03-00.0/{name}": text for name, text in files.items()}
    for node, version in enumerate([0, gfx] if gfx else []):
        properties = f"simd_count 192\ngfx_target_version {version}\nvendor_id 4098"
        files[f"sys/class/kfd/kfd/topology/nodes/{node}/properties"] = properties
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return Tree(root)


@pytest.mark.parametrize(
    ("ids", "names"),
    [
        pytest.param(("0x1002", "0x744c", 110000), ["AMD GPU (gfx1100)"], id="RX 7900 XTX"),
        pytest.param(("0x1002", "0x740c", 90010), ["AMD GPU (gfx90a)"], id="MI250"),
        pytest.param(("0x8086", "0x56a0"), ["Intel Arc A-Series GPU"], id="Arc A770"),
        pytest.param(("0x10de", "0x25a2"), ["NVIDIA GPU"], id="RTX 3050"),
        pytest.param(("0x8086", "0x46d1"), [], id="N100"),
        pytest.param(("0x8086", "0xa78b"), [], id="i7-14650HX"),
        pytest.param(("0x1002", "0x164e", 100306), [], id="Ryzen 7000"),
        pytest.param(("0x1002", "0x1638", 90012), [], id="Ryzen 5000G"),
        pytest.param(("0x10de", "0x128b"), [], id="GT 710"),
    ],
)
def test_only_cards_that_a_build_supports_are_listed_and_none_is_fingerprinted(
    tmp_path, ids, names
):
    tree = sysfs(tmp_path, *ids)
    assert [card.name for card in cards.in_sysfs(tree)] == names
    assert linux.read(tree).gpus == []


def test_windows_adapters_are_read():
    listing = [
        r"PCI\VEN_8086&DEV_46D1&SUBSYS_72708086&REV_00\3&11583659&0&10|Intel(R) UHD Graphics",
        r"PCI\VEN_8086&DEV_E20B&SUBSYS_11008086&REV_00\6&2A&0&00080008|Intel(R) Arc(TM) B580",
        r"PCI\VEN_1002&DEV_164E&SUBSYS_88771043&REV_C1\4&16&0&0041|AMD Radeon(TM) Graphics",
        r"PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8\6&1B&0&0009|AMD Radeon RX 7900 XTX",
        r"SWD\REMOTEDISPLAYENUM\RDPIDD_INDIRECTDISPLAY|Microsoft Remote Display Adapter",
    ]
    assert cards.in_adapter_list("\r\n".join(listing)) == [
        Card("intel", "Intel(R) Arc(TM) B580"),
        Card("amd", "AMD Radeon RX 7900 XTX"),
    ]


@pytest.mark.parametrize(
    ("answers", "found"),
    [
        (["Tesla T4, 550.90.07, 7.5\n" * 2], [Card("nvidia", "Tesla T4", 550, 7.5)] * 2),
        (["", "Tesla P100, 470.82.01\n"], [Card("nvidia", "Tesla P100", 470)]),
        (["", ""], []),
    ],
)
def test_nvidia_smi_is_read_also_where_it_knows_no_capability(monkeypatch, answers, found):
    waiting = iter(answers)
    monkeypatch.setattr(cards, "output_of", lambda *_: next(waiting))
    assert cards.nvidia_cards() == found
