"""The page Predict in a real browser."""

import json
import os
import re

import pytest
from playwright.sync_api import expect

from tests.support import serving
from tests.support.commands import as_json
from tests.support.reading_pages import answer, bars, chosen, click, downloaded, unfold
from tests.support.serving import enter, go_to, pick, redrawn, shows, visit

pytestmark = pytest.mark.long
TINY = {"model_type": "llama", "hidden_size": 256, "intermediate_size": 512, "vocab_size": 1000}
TINY |= {"num_hidden_layers": 2, "num_attention_heads": 4}


def row(page, device):
    return page.get_by_role("row").filter(has_text=device).filter(visible=True).first


def paste(page, text):
    with redrawn(page):
        page.get_by_label("Paste a config.json").fill(text)
        page.get_by_label("Paste a config.json").blur()


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def test_a_way_to_fit_gives_the_figure_that_it_promised(page, url):
    visit(page, f"{url}/predict", model="Llama 3.1 8B", on=["rtx 4090", "rtx 9999"])
    expect(answer(page)).to_contain_text("Llama 3.1 8B does not fit on GeForce RTX 4090")
    shows(page, "No answer for rtx 9999")
    advice = page.get_by_role("listitem").filter(has_text="--lora").first.inner_text()
    options, gib = re.fullmatch(r"(.*) \((.*) GiB\)", advice).groups()
    click(page, f"Try {options}")
    expect(answer(page)).to_contain_text("and it fits")
    expect(row(page, "RTX 4090")).to_contain_text(f"{gib} of")
    expect(unfold(page, "Notes")).to_contain_text("checked")
    before = answer(page).inner_text()
    go_to(page, "Machine")
    go_to(page, "Predict")
    expect(answer(page)).to_have_text(before)


def test_the_devices_that_fit_are_listed_and_the_cheapest_is_named(page, url):
    visit(page, f"{url}/predict", model="Llama 3.2 1B", task="train", lora=8)
    click(page, "List every device that fits")
    expect(answer(page)).to_contain_text(re.compile(r"1B fits on \d+ common devices"))
    assert "GeForce RTX 3090" in bars(page) and not any("1650" in name for name in bars(page))
    enter(page, "Samples in an epoch", "100,000")
    unfold(page, "Enter prices")
    enter(page, "GeForce RTX 3090, an hour", "$0.20")
    enter(page, "B200, an hour", "9,50")
    enter(page, "GeForce RTX 3090, to buy", "1,200")
    expect(answer(page)).to_contain_text("GeForce RTX 3090 is the cheapest")
    report = downloaded(page, "Markdown")
    for text in ("100,000", "1,200 to buy", "9.5 an hour", "after about 6,000 hours"):
        assert text in report


def test_enter_adds_one_device_and_memory_sizes_tell_rows_apart(page, url):
    visit(page, f"{url}/predict", model="BERT base", on="")
    for name in ("l4", "m3 8gb", "m3 16gb", "radeon pro 560", "rtx 4060 12gb"):
        enter(page, "Add a device or machine", name)
    assert len(chosen(page)) == 5 and chosen(page)[0] == "L4"
    expect(row(page, "8 GB").get_by_role("cell", name="no", exact=True)).to_be_visible()
    expect(row(page, "16 GB").get_by_role("cell", name="yes", exact=True)).to_be_visible()
    expect(row(page, "Pro 560").get_by_role("cell", name="no", exact=True)).to_be_visible()
    shows(page, "No answer for rtx 4060 12gb")


def test_a_pasted_configuration_gets_the_commands_answer(page, url, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(TINY))
    options = ("--tokens", 64, "--lora", 4, "--quantize", 4, "--batch", 16, "--samples", 50_000)
    expected = as_json("predict", "--model", tmp_path, *options, "--on", "t4")["answer"]
    visit(page, f"{url}/predict", on="t4", tokens=64, batch=16)
    pick(page, "Model", "config.json")
    shows(page, "Up to 1 MB, and 120 s for a count")
    enter(page, "LoRA rank", "4")
    pick(page, "Quantise to bits", "4")
    paste(page, json.dumps(TINY, indent=1))
    expect(answer(page)).to_have_text(expected)
    go_to(page, "Compare")
    go_to(page, "Predict")
    expect(answer(page)).to_have_text(expected)


def test_a_bad_configuration_is_named_and_its_code_is_never_run(page, url, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    problem = page.locator("[data-notice]")
    visit(page, f"{url}/predict", model="config.json", on="t4")
    paste(page, '{"model_type": "llama",\n"hidden_size": }')
    expect(problem).to_contain_text(re.compile(r"This config.json is not valid JSON.*line 2"))
    paste(page, json.dumps(TINY | {"num_hidden_layers": 10**6}))
    expect(problem).to_contain_text("num_hidden_layers must be a whole number from 1 to 1,000")
    upload(page, "photo.png", b"\x89PNG\r\n\x1a\n" + bytes(50))
    expect(problem).to_contain_text("This is an image, not a config.json")
    own = {"model_type": "own", "auto_map": {"AutoConfig": f"{tmp_path}--own.Config"}}
    upload(page, "config.json", json.dumps(own).encode("utf-8-sig"))
    expect(problem).to_contain_text("needs its own code, which benchsuite never runs")
    expect(problem).not_to_contain_text("benchsuite-")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("library", "remedy"), [("torch", "needs PyTorch"), ("transformers", "needs transformers")]
)
def test_without_a_library_the_page_says_what_to_install(page, tmp_path, library, remedy):
    (tmp_path / "without").mkdir()
    missing = f"raise ModuleNotFoundError('No module named {library}', name='{library}')"
    (tmp_path / "without" / f"{library}.py").write_text(missing)
    path = os.pathsep.join([str(tmp_path / "without"), os.environ.get("PYTHONPATH", "")])
    with serving.app(tmp_path / "registry", env={"PYTHONPATH": path}) as (url, _):
        visit(page, f"{url}/predict")
        expect(answer(page)).to_contain_text("DistilBERT fits on")
        pick(page, "Model", "config.json")
        paste(page, json.dumps(TINY))
        expect(page.locator("[data-notice]")).to_contain_text(remedy)
        expect(page.locator("[data-notice]")).to_contain_text(f"pip install {library}")
