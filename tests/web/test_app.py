"""Ranking, Compare, Machine and "CPU or GPU?" in a real browser. Added results are made up."""

import html
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from benchsuite_registry.services import read_operations, scoring
from tests.support.bundles import WOBBLE, bundle, case, one_round, put
from tests.support.reading_pages import answer, bars, chosen, click, downloaded, machine_id, unfold
from tests.support.serving import HOST, enter, go_to, pick, redrawn, shows, visit

LABEL = "**b** ![i](/fetched.png) <img src=/fetched.png> `c` | :red[x] 日本語"
ADD = "Add a device or machine"


def swept(gpu_seconds, **changes):
    """The CPU takes 1 ms a sample."""
    sizes = (8, 32, 128, 512)
    return [
        *(case("cnn-mnist-train", n / 1000, batch_size=n) for n in sizes),
        *(
            case("cnn-mnist-train", seconds, batch_size=n, device="cuda", **changes)
            for n, seconds in zip(sizes, gpu_seconds, strict=True)
        ),
    ]


def test_each_page_opens_with_its_answer_and_one_chart(page, url):
    visit(page, url)
    for title, words in [
        (None, "the speed of a GeForce RTX 3090"),
        ("Compare", "as fast as the slowest, Intel N100"),
        ("Predict", "DistilBERT fits on"),
        ("Machine", re.compile(r"is number \d+ of \d+")),
        ("CPU or GPU?", "In 3 public posts it was 1.7 to 3.2× as fast as the GPU"),
    ]:
        if title:
            go_to(page, title)
        expect(answer(page)).to_contain_text(words)
        expect(page.locator("figure").filter(visible=True)).to_have_count(1)
        expect(page.locator(".fill").first).to_be_visible()
        assert page.locator("details[open]").count() == 0
        text = page.get_by_test_id("stMain").inner_text()
        assert not re.search(r"\b[0-9a-f]{8,}\b|catalogue-|`", text)
    for figure in ("2.28 s", "3.84 s", "17.0 s", "36.0 s", "700 ms", "pays a fixed cost"):
        shows(page, figure)
    expect(answer(page, 1)).to_contain_text(re.compile("GeForce RTX 3060 12 GB wins from batch"))


def test_a_search_shows_each_device_among_its_neighbours_and_marks_this_machine(
    page, url, app_store
):
    put(app_store, bundle(cpu="Homium", host_id=HOST))
    whole = scoring.ranking_of(app_store.reader())
    rows = [f"{whole.number_of(score)}. {score.device.title}" for score in whole.scores]
    visit(page, url)
    expect(answer(page)).to_contain_text("This machine's CPU is number")
    (own,) = bars(page, marked=True)
    assert own.removesuffix(" ◀ this machine") in rows and "Homium" in own and "◀" in own
    enter(page, "Find devices or machines", "4060 laptop, m3, colab t4, rtx 9999")
    shows(page, "No machine or device has 'rtx 9999' in its name")
    titles = ("GeForce RTX 4060 Laptop", "Tesla T4", "Apple M3 (10-core GPU)")
    places = [next(n for n, row in enumerate(rows) if row.endswith(f". {t}")) for t in titles]
    assert bars(page, marked=True) == [*(rows[n] for n in places), own]
    assert {row for n in places for row in rows[n - 2 : n + 3]} <= set(bars(page))
    assert not any("H100" in name or "SXM3" in name for name in bars(page))
    expect(answer(page)).to_contain_text(f"Laptop is number {places[0] + 1} of {len(rows)}")


@pytest.mark.long
def test_enter_adds_one_device_and_prices_outlive_a_removal_and_another_page(page, url):
    visit(page, f"{url}/compare", side=["n100", "rtx 9999"])
    for name in ("T4", "a10", "tesla t4"):
        enter(page, ADD, name)
    assert chosen(page) == ["Intel N100", "rtx 9999", "Tesla T4", "A10 PCIe"]
    shows(page, "Left out: no device or machine is called 'rtx 9999'")
    unfold(page, "Enter prices")
    enter(page, "Tesla T4", "0,35")
    enter(page, "A10 PCIe", "$0.50")
    click(page, "Remove Intel N100")
    expect(answer(page)).to_contain_text(re.compile(r"A10 PCIe (is|costs)[^.]*(cheap|less)"))
    go_to(page, "Ranking")
    go_to(page, "Compare")
    assert chosen(page) == ["rtx 9999", "Tesla T4", "A10 PCIe"]
    go_to(page, "Predict a model's time on these")
    assert chosen(page) == ["Tesla T4", "A10 PCIe"]
    expect(page.get_by_label("A10 PCIe, an hour")).to_have_value("$0.50")
    page.reload()
    expect(page.get_by_label("Tesla T4, an hour")).to_have_value("0,35")


@pytest.mark.long
def test_compare_opens_on_the_six_in_the_commands_order_and_its_reports_stand_alone(
    page, url, app_store
):
    six = ["m1", "rtx 3050 laptop", "2x t4", "p100", "14650hx", "n100"]
    order = [each.title for each in read_operations.comparison_of(app_store.reader(), six).overall]
    visit(page, f"{url}/compare")
    assert bars(page) == order
    unfold(page, "Enter prices")
    enter(page, "2× Tesla T4", "1,200")
    shows(page, "That comma could mark thousands or decimals")
    enter(page, "2× Tesla T4", "1.46")
    enter(page, "Intel N100", "0")
    expect(answer(page)).to_contain_text(re.compile(r"Intel N100 is[^.]*(cheap|free)"))
    for kind in ("Markdown", "HTML"):
        report = html.unescape(downloaded(page, kind))
        for text in (*order, "1.46", "trains fastest", "Made with benchsuite"):
            assert text in report
    enter(page, ADD, "colab t4, l4")
    assert chosen(page)[6:] == ["Tesla T4 (Colab)", "L4"]
    go_to(page, "See them in the ranking")
    assert len([name for name in bars(page, marked=True) if "Homium" not in name]) == 8


@pytest.mark.long
def test_the_ranking_answers_at_the_root_and_at_its_name(page, url):
    seen = []
    for path in ("", "ranking"):
        visit(page, f"{url}/{path}", workload="resnet50-cifar-train", find="3050 laptop")
        expect(page.locator(".bar.marked").first).to_contain_text("(42.0 s)")
        assert page.get_by_role("dialog").count() == 0
        seen.append(bars(page))
    assert seen[0] == seen[1]
    shows(page, "An epoch is 50,000 samples")


@pytest.mark.long
def test_a_variant_keeps_only_the_results_that_state_it(page, url):
    visit(page, f"{url}/ranking", workload="resnet18-train", variant="ipex", find="4060")
    assert bars(page) and all(name.endswith("ipex") for name in bars(page))
    expect(answer(page)).to_contain_text("Intel Core i7-11370H")
    shows(page, "No machine with '4060' in its name has such a result")
    go_to(page, "See its estimated speed")
    expect(answer(page)).to_contain_text("GeForce RTX 4060 is number")
    pick(page, "Precision", "fp16")
    shows(page, "Training speed in fp16")


@pytest.mark.long
def test_energy_is_shown_for_the_machines_that_recorded_their_power(page, url, app_store):
    rounds = [one_round(each, conditions={"cpu_watts": 36}) for each in WOBBLE]
    put(app_store, bundle(case(rounds=rounds), cpu="Wattium"), bundle(cpu="Darkium"))
    visit(page, f"{url}/compare", side=["wattium", "darkium"])
    table = unfold(page, "Details").locator("table", has_text="Energy")
    # 1,710 steps of a second, at 36 W.
    expect(table.get_by_role("row").filter(has_text="Wattium")).to_contain_text("17.1 Wh")
    expect(table.get_by_role("row").filter(has_text=" Wh")).to_have_count(1)


@pytest.mark.long
def test_a_reported_machine_shows_its_source(page, url):
    visit(page, f"{url}/machine")
    pick(page, "Machine", "GeForce RTX 4090 · xiaoran007/GPU-Insights")
    shows(page, "Credit: xiaoran007. Licence: BSD-3-Clause.")
    address = "https://github.com/xiaoran007/GPU-Insights/tree/f4f228e05b14"
    expect(page.get_by_role("link", name=address)).to_have_attribute("href", address)
    expect(answer(page)).to_contain_text("GeForce RTX 4090 is number")
    expect(unfold(page, "Raw times")).to_contain_text("gives only this score")
    pick(page, "Machine", "Intel N100")
    shows(page, "CPUでの学習速度調査")
    visit(page, f"{url}/machine", machine="gone")
    shows(page, "No stored machine has the id 'gone'")


@pytest.mark.long
def test_the_chosen_machine_run_and_case_stay_as_chosen(page, url, app_store):
    laptop = machine_id(app_store, "run_id = 'report-004-i7-11370h'")
    visit(page, f"{url}/machine", machine=laptop, run="report-004-i7-11370h")
    raw = unfold(page, "Raw times")
    expect(raw).to_contain_text("26.3 min an epoch")
    pick(page, "Case", "resnet18-infer")
    expect(raw).to_contain_text("3.41 min an epoch")
    pick(page, "Run", "11370h-ipex")
    expect(raw).to_contain_text("on cpu, ipex: 2.69 min an epoch")
    go_to(page, "CPU or GPU?")
    expect(answer(page)).to_contain_text("Intel Core i7-11370H has no job")
    expect(answer(page, 1)).to_contain_text("i7-11370H")
    go_to(page, "Machine")
    expect(answer(page)).to_contain_text("i7-11370H is number")
    expect(raw).to_contain_text("on cpu, ipex: 2.69 min an epoch")


@pytest.mark.long
def test_a_busy_machine_reads_as_a_problem_and_its_load_has_a_unit(page, url, app_store):
    rounds = [one_round(each, conditions={"other_load": 7.5}) for each in WOBBLE]
    put(app_store, bundle(case(rounds=rounds), cpu="Busium"))
    visit(page, f"{url}/machine", machine=machine_id(app_store, "cpu_model = 'Busium'"))
    expect(answer(page)).to_contain_text("the machine was busy")
    expect(answer(page)).to_contain_text("set-up has a problem")
    expect(unfold(page, "Raw times")).to_contain_text("Other load (CPUs)")


@pytest.mark.long
def test_a_machines_own_timings_say_who_wins_and_noise_wins_nothing(page, url, app_store):
    put(
        app_store,
        bundle(*swept([0.05] * 4), cpu="Clearium", gpus=["Card"]),
        bundle(*swept([0.05, 0.1, 0.2, 0.5095]), cpu="Noisium", gpus=["Card"]),
    )
    visit(page, f"{url}/devices")
    pick(page, "Machine", "Clearium")
    expect(answer(page)).to_contain_text("CPU wins up to batch 32, and the GPU wins from batch 128")
    shows(page, "Why the CPU wins")
    pick(page, "Machine", "Noisium")
    expect(answer(page)).to_contain_text("the GPU 0; 1 had no clear winner")
    expect(answer(page)).not_to_contain_text("wins from")
    pick(page, "Machine", "RTX3060")
    for figure in ("48.0 s", "17.0 s", "A first call includes start-up"):
        shows(page, figure)
    pick(page, "Machine", "Kaggle 2×T4")
    expect(unfold(page, "Its latest figures")).to_contain_text("4.72 min an epoch")
    pick(page, "Machine", "AMD EPYC (2 vCPUs")
    variants = unfold(page, "IPEX").get_by_role("row")
    expect(variants.filter(has_text="ipex").filter(has_text="invalid")).to_have_count(1)
    expect(variants.filter(has_text="cpu, ipex").filter(has_text="tuned")).to_have_count(1)
    enter(page, "GPU", "n100")
    shows(page, "Intel N100 is not a GPU")
    enter(page, "GPU", "h100")
    expect(answer(page, 1)).to_contain_text("H100")


@pytest.mark.long
def test_a_label_appears_as_typed_on_every_page_and_in_both_reports(page, url, app_store, tmp_path):
    cases = (case(device="cuda"), *swept([0.05] * 4))
    put(app_store, bundle(*cases, cpu="Oddium", gpus=["Card"], label=LABEL))
    odd = machine_id(app_store, "cpu_model = 'Oddium'")
    view = {"side": [odd, "n100"], "on": odd, "machine": odd, "find": "oddium"}
    for path in ("", "predict", "machine", "devices", "compare"):
        visit(page, f"{url}/{path}", **view)
        shows(page, LABEL)
    expect(unfold(page, "Enter prices").locator("label").first).to_contain_text(LABEL)
    rendered = MarkdownIt("commonmark").enable("table").render(downloaded(page, "Markdown"))
    assert LABEL in html.unescape(re.sub("</?code>", "", rendered)) and "<img" not in rendered
    (tmp_path / "report.html").write_text(downloaded(page, "HTML"))
    page.goto((tmp_path / "report.html").as_uri())
    shows(page, LABEL)
    assert page.locator(".fill").count() == 2 and page.locator("img, script").count() == 0


def tab_to(page, target):
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


@pytest.mark.long
def test_the_keyboard_alone_finds_compares_prices_and_downloads(page, url):
    def type_into(target, text):
        tab_to(page, target)
        with redrawn(page):
            page.keyboard.type(text)
            page.keyboard.press("Enter")

    visit(page, url)
    type_into(page.get_by_label("Find devices or machines"), "t4, l4")
    tab_to(page, page.get_by_role("combobox", name="Precision"))
    with redrawn(page):
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("option", name="bf16")).to_be_visible()
        page.keyboard.press("End")
        page.keyboard.press("Enter")
    shows(page, "Training speed in bf16")
    type_into(page.get_by_role("link", name="Compare these"), "")
    type_into(page.get_by_label(ADD), "p100")
    tab_to(page, page.get_by_role("combobox", name="Chosen"))
    with redrawn(page):
        page.keyboard.press("Backspace")
    assert chosen(page) == ["Tesla T4", "L4"]
    tab_to(page, page.locator("summary", has_text="Enter prices"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("L4", exact=True).last).to_be_visible()
    type_into(page.get_by_role("textbox", name="L4"), "0.8")
    type_into(page.get_by_role("textbox", name="Tesla T4"), "0.1")
    expect(answer(page)).to_contain_text(re.compile("cheap|less"))
    tab_to(page, page.get_by_role("button", name="Download as Markdown"))
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert "Tesla T4" in download.value.path().read_text("utf-8")


# The least contrast of a chart's text or legend symbol with the page, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => (v / 255) ** 2.2)
    .reduce((sum, v, n) => sum + v * [0.2126, 0.7152, 0.0722][n], 0.05);
  const back = light(getComputedStyle(document.querySelector('.stApp')).backgroundColor);
  const parts = document.querySelectorAll('.bar > *, .vega-embed text, .role-legend-symbol path');
  return Math.min(...[...parts].map(part => {
    const style = getComputedStyle(part);
    const colour = part instanceof SVGElement ? style.fill : style.color;
    const own = light(colour.startsWith('rgb') ? colour : style.stroke);
    return Math.max(own / back, back / own);
  }));
}"""
IS_DARK = "getComputedStyle(document.querySelector('.stApp')).colorScheme == 'dark'"


@pytest.mark.long
def test_charts_can_be_read_right_after_a_switch_of_theme_which_then_stays(page, url):
    def is_readable():
        expect(page.locator(".role-legend-symbol path").first).to_be_visible()
        page.wait_for_function(f"({LEAST_CONTRAST})() > 3")

    visit(page, f"{url}/devices")
    is_readable()
    assert not page.evaluate(IS_DARK)
    page.get_by_test_id("stMainMenu").get_by_role("button").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.wait_for_function(IS_DARK)
    is_readable()
    visit(page, f"{url}/machine", case="resnet18-train")
    assert page.evaluate(IS_DARK)
    is_readable()


@pytest.mark.long
def test_on_a_phone_the_answer_is_on_the_first_screen_and_no_chart_is_cut(new_page, url):
    page = new_page(width=390, height=844)
    for path in ("", "compare", "predict", "machine", "devices"):
        visit(page, f"{url}/{path}")
        expect(answer(page)).to_be_in_viewport(ratio=1)
        expect(page.locator(".fill").first).to_be_in_viewport()
        parts = page.locator(".bar > *, .vega-embed svg, input").filter(visible=True)
        assert (
            max(parts.evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")) <= 390
        )


@pytest.mark.long
def test_no_page_can_meet_a_half_imported_table_library():
    program = "import sys, benchsuite_registry.web.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pandas", "pyarrow"} <= set(loaded)
