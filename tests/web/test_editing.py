"""Add results, Your results and SQL in a real browser, checked against the stored data."""

import re

import pytest
from playwright.sync_api import expect

from benchsuite_registry.reports.post import post_of
from benchsuite_registry.services import editing
from benchsuite_registry.store.export import export
from benchsuite_registry.store.store import Store
from benchsuite_runner.schema.reading import read_bundle
from tests.support.bundles import bundle, encoded, put, write
from tests.support.editing import button, click, log, paste, save_paste, says, stored, upload
from tests.support.serving import enter, go_to, pick, redrawn, settle, shows, visit

LABEL = "**b** ![i](/fetched.png) <img src=/fetched.png> `c` | :red[x] 日本語"
long = pytest.mark.long


def run_count(store):
    return store.reader().fetch("SELECT count(*) FROM runs")[0][0]


def set_resnet(page):
    pick(page, "Workload", "resnet18-train")
    pick(page, "Framework", "torch")


def test_pasting_a_saved_text_again_changes_nothing(page, url, app_store):
    text, columns = log("Intel A", 630, 600, 600), "label, workload, epoch_seconds"
    visit(page, f"{url}/add")
    paste(page, text)
    set_resnet(page)
    for label, typed in (("Label", "laptop A"), ("CPU", "AMD A"), ("Epochs", "630 540 540")):
        enter(page, label, typed)
    click(page, "Save 1 result")
    says(page, "success", "AMD A [laptop A]: stored")
    visit(page, f"{url}/add")
    paste(page, text)
    says(page, "info", "AMD A [laptop A]")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    assert stored(app_store, "AMD A", columns) == [("laptop A", "resnet18-train", 540)]
    go_to(page, "Correct or withdraw")
    expect(page.get_by_label("Label", exact=True)).to_have_value("laptop A")


@long
def test_actions_reach_the_run_that_is_shown_and_name_it(page, url, app_store):
    put(app_store, bundle(cpu="Shownium", label="mine"))
    visit(page, f"{url}/edit")
    put(app_store, bundle(cpu="Laterium"))
    enter(page, "Label", LABEL)
    click(page, "Save changes")
    assert stored(app_store, "Shownium") == [(LABEL,)]
    put(app_store, bundle(cpu="Latestium"))
    click(page, "Withdraw")
    says(page, "success", f"Shownium [{LABEL}]: withdrawn")
    assert stored(app_store, "Shownium") == []
    assert stored(app_store, "Laterium") == stored(app_store, "Latestium") == [(None,)]


@long
def test_an_unknown_or_shipped_run_opens_no_other(page, url, app_store):
    put(app_store, bundle(cpu="Bystandium"))
    for run, text in (("nope", "names no run"), ("report-004-kaggle-cpu", "came with benchsuite")):
        visit(page, f"{url}/edit", run=run)
        says(page, "warning", text)
        expect(button(page, "Withdraw")).to_have_count(0)
    pick(page, "Run", "Bystandium")
    click(page, "Withdraw")
    assert stored(app_store, "Bystandium") == []
    visit(page, f"{url}/edit", run="nope")
    pick(page, "Run", "Withdrawn: Bystandium")
    click(page, "Restore")
    assert stored(app_store, "Bystandium") == [(None,)]


def click_twice(page, name, when):
    """On one spot: at once, while the first click is still writing, or after the redraw."""
    button(page, name).scroll_into_view_if_needed()
    box = button(page, name).bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    if when == "after the redraw":
        with redrawn(page):
            page.mouse.click(*spot)
        page.mouse.click(*spot)
    elif when == "at once":
        with redrawn(page):
            page.mouse.dblclick(*spot)
    else:
        with redrawn(page), when.locked():
            page.mouse.click(*spot)
            running = page.get_by_test_id("stApp")
            expect(running).to_have_attribute("data-test-script-state", "running")
            page.mouse.click(*spot)
    settle(page)


@long
@pytest.mark.parametrize("when", ["at once", "while writing", "after the redraw"])
def test_a_double_click_withdraws_one_run(page, url, app_store, when):
    put(app_store, bundle(cpu="Nextium"), bundle(cpu=f"Twicium {when}"))
    before = run_count(app_store)
    visit(page, f"{url}/edit")
    enter(page, "Label", "twice")
    click(page, "Save changes")
    click_twice(page, "Withdraw", app_store if when == "while writing" else when)
    says(page, "success", f"Twicium {when} [twice]: withdrawn")
    assert run_count(app_store) == before - 1 and not stored(app_store, f"Twicium {when}")
    click_twice(page, "Undo", app_store if when == "while writing" else when)
    says(page, "success", "undone")
    assert run_count(app_store) == before


@long
def test_a_double_click_goes_back_one_correction(page, url, app_store):
    save_paste(page, url, log("Intel Back", 11, 12))
    go_to(page, "Correct or withdraw")
    for epochs in ("21 22", "31 32"):
        enter(page, "Epochs", epochs)
        click(page, "Save changes")
    page.get_by_text("Before the last correction").click()
    button(page, "Go back to these figures").hover()
    click_twice(page, "Go back to these figures", "after the redraw")
    says(page, "success", "the earlier figures are back")
    click(page, "Save changes")
    assert stored(app_store, "Intel Back", "epoch_seconds") == [(22,)]
    click(page, "Undo")
    assert stored(app_store, "Intel Back", "epoch_seconds") == [(32,)]


@long
def test_renaming_a_machine_renames_all_its_runs(page, url, app_store):
    put(app_store, *(bundle(cpu="Boxium", label="my box") for _ in range(2)))
    visit(page, f"{url}/edit")
    enter(page, "Label", "office pc")
    click(page, "Save changes")
    says(page, "success", "Boxium [office pc]: renamed, in all 2 runs")
    assert stored(app_store, "Boxium", view="machines") == [("office pc",)]
    click(page, "Undo")
    assert stored(app_store, "Boxium", view="machines") == [("my box",)]

    put(app_store, bundle(cpu="Boxium", label="new driver"))
    visit(page, f"{url}/edit")
    enter(page, "Label", "newer driver")
    shows(page, "Rename all 3 runs")
    click(page, "Save changes")
    assert stored(app_store, "Boxium") == [("my box",), ("my box",), ("newer driver",)]


@long
def test_saving_a_machine_withdraws_another_only_when_asked(page, url, app_store):
    save_paste(page, url, log("AMD EPYC 7B12", 1250, 1200, 1200))
    paste(page, log("Intel Xeon X5670", 1290, 1200, 1200))
    expect(page.get_by_text("Withdraw the earlier result")).to_have_count(0)
    click(page, "Save 1 result")
    paste(page, log("Intel Xeon X5670", 1290, 1200, 1210))
    click(page, "Save 1 result")
    assert stored(app_store, "Intel Xeon X5670", "epoch_seconds") == [(1200,), (1205,)]
    paste(page, log("Intel Xeon X5670", 1290, 1200, 1220))
    with redrawn(page):
        page.get_by_text("Withdraw the earlier result").click()
    click(page, "Save 1 result")
    assert stored(app_store, "Intel Xeon X5670", "epoch_seconds") == [(1200,), (1210,)]
    assert stored(app_store, "AMD EPYC 7B12", "epoch_seconds") == [(1200,)]


@long
def test_a_field_report_is_not_offered_for_saving(page, url, app_store):
    before = run_count(app_store)
    visit(page, f"{url}/add")
    paste(page, log("AMD Radeon Pro 560", 205, 167, 154, 151, 150).replace("CPU", "GPU"))
    says(page, "info", "it came with benchsuite")
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    expect(page.get_by_role("link", name="Correct or withdraw")).to_have_count(0)
    assert run_count(app_store) == before


@long
def test_each_file_gets_its_outcome_and_a_wrong_one_its_kind(page, url, app_store, tmp_path):
    (tmp_path / "photo.png").write_bytes(page.screenshot())
    (tmp_path / "log.txt").write_text(log("Intel Text", 51, 52))
    (tmp_path / "cut.json").write_text("{")
    write(tmp_path / "good.json", bundle(cpu="Uploadium"))
    visit(page, f"{url}/add")
    upload(page, *(tmp_path / name for name in ("photo.png", "log.txt", "cut.json", "good.json")))
    says(page, "success", "Uploadium (good.json): stored")
    says(page, "error", "photo.png: refused; it is an image, not a bundle")
    says(page, "error", "log.txt: refused; it is plain text, not a bundle")
    says(page, "error", "cut.json: refused; it is not valid JSON")
    assert "`" not in page.locator("body").inner_text()
    click(page, "Read it as pasted text")
    click(page, "Save 1 result")
    assert stored(app_store, "Intel Text") == stored(app_store, "Uploadium") == [(None,)]


@long
def test_corrections_of_a_paste_are_checked_and_previewed(page, url, app_store):
    visit(page, f"{url}/add")
    paste(page, log("Intel N97", 630, 600))
    set_resnet(page)
    says(page, "info", "N97")
    enter(page, "CPU", "AMD Ryzen 7 7840U")
    says(page, "info", "7840U")
    expect(page.locator("[data-notice]").filter(has_text="N97")).to_have_count(0)
    enter(page, "Steps per epoch", "171")
    says(page, "warning", "has 1,710 steps at batch 8, and the log 171")
    enter(page, "Steps per epoch", "1,710")
    enter(page, "Mean epoch", "500")
    says(page, "warning", "Mean epoch has no effect")
    # Saving straight from the field stops at the warning, which the page had not shown yet.
    page.get_by_label("Epochs", exact=True).fill("0,01 0,01")
    click(page, "Save 1 result")
    says(page, "warning", "is implausible")
    assert stored(app_store, "AMD Ryzen 7 7840U") == []
    enter(page, "Epochs", "100 90,5")
    expect(page.get_by_role("cell", name="90.5 s an epoch")).to_be_visible()
    click(page, "Save 1 result")
    assert stored(app_store, "AMD Ryzen 7 7840U", "epoch_seconds, flags") == [(90.5, [])]


@long
def test_a_stored_run_is_corrected_with_checks_and_one_undo(page, url, app_store):
    columns = "label, epoch_seconds"
    save_paste(page, url, log("Intel C", 310, 320))
    go_to(page, "Correct or withdraw")
    set_resnet(page)
    for label, text in (("Label", "C"), ("Steps per epoch", "1710"), ("Epochs", "1e-05")):
        enter(page, label, text)
    says(page, "warning", "is implausible")
    expect(button(page, "Save anyway")).to_be_enabled()
    enter(page, "Epochs", "sixty")
    says(page, "error", "'sixty' is not a time")
    expect(button(page, "Save changes")).to_be_disabled()
    enter(page, "Epochs", "500 400")
    click(page, "Save changes")
    assert stored(app_store, "Intel C", columns) == [("C", 400)]
    click(page, "Save changes")
    says(page, "success", "Nothing has changed since")
    click(page, "Undo")
    assert stored(app_store, "Intel C", columns) == [(None, 320)]
    expect(page.get_by_label("Epochs", exact=True)).to_have_value("310 320")


@long
def test_a_click_straight_from_a_field_saves_what_was_typed(page, url, app_store):
    put(app_store, *(bundle(cpu="Hastium", label="old") for _ in range(2)))
    visit(page, f"{url}/edit")
    page.get_by_label("Label", exact=True).fill("new")
    click(page, "Save changes")
    says(page, "success", "renamed")
    assert stored(app_store, "Hastium", view="machines") == [("new",)]


@long
def test_corrections_outlive_an_error_an_edit_and_another_page(page, url, app_store):
    visit(page, f"{url}/add")
    paste(page, log("Intel E", 61, 62, 63))
    pick(page, "Device", "cuda")
    for label, text in (("Label", "mine"), ("GPU", "RTX 3060"), ("Epochs", "70 50")):
        enter(page, label, text)
    paste(page, "nothing of use")
    says(page, "error", "no hardware or timing")
    paste(page, "Some words\n" + log("Intel E", 61, 62, 63))
    go_to(page, "Your results")
    go_to(page, "Add results")
    click(page, "Save 1 result")
    columns = "label, gpu_model, device, epoch_seconds"
    assert stored(app_store, "Intel E", columns) == [("mine", "RTX 3060", "cuda", 50)]
    paste(page, log("Intel F", 61, 62, 63))
    click(page, "Save 1 result")
    assert stored(app_store, "Intel F", columns) == [(None, None, "cpu", 62.5)]
    go_to(page, "Open the result")
    shows(page, "Intel F")


@long
def test_undo_or_withdraw_in_a_stale_tab_does_nothing(new_page, url, app_store):
    stale, other = new_page(), new_page()
    save_paste(stale, url, log("Intel Stale", 11, 12))
    go_to(stale, "Correct or withdraw")
    enter(stale, "Epochs", "21 22")
    click(stale, "Save changes")
    for name, epochs in (("Undo", "31 32"), ("Withdraw", "41 42")):
        visit(other, stale.url)
        enter(other, "Epochs", epochs)
        click(other, "Save changes")
        click(stale, name)
        says(stale, "warning", "Intel Stale: it was changed since")
        assert stored(app_store, "Intel Stale", "epoch_seconds") == [(int(epochs[-2:]),)]
        expect(stale.get_by_label("Epochs", exact=True)).to_have_value(epochs)


@long
def test_an_upload_undoes_neither_a_correction_nor_a_withdrawal(page, url, app_store, tmp_path):
    save_paste(page, url, log("Intel Again", 11, 12))
    ((run_id, bundle_id),) = stored(app_store, "Intel Again", "run_id, bundle_id", "runs")
    (file := tmp_path / "a.json").write_bytes(app_store.folder.stored(bundle_id).read_bytes())
    go_to(page, "Correct or withdraw")
    enter(page, "Epochs", "21 22")
    click(page, "Save changes")
    go_to(page, "Add results")
    upload(page, file)
    says(page, "info", "the correction stays")
    editing.remove(app_store, [run_id])
    click(page, "Store 1 file")
    says(page, "warning", "still withdrawn")
    assert stored(app_store, "Intel Again") == []
    go_to(page, "Restore it")
    click(page, "Restore")
    assert stored(app_store, "Intel Again", "epoch_seconds") == [(22,)]


@long
def test_an_uploaded_export_brings_its_labels_and_removals(page, url, app_store, tmp_path):
    kept, gone = bundle(cpu="Keptium", label="old"), bundle(cpu="Gonium")
    source = Store(tmp_path / "source", reference=None)
    put(source, kept, gone)
    put(app_store, gone)
    editing.relabel(source, kept["run_id"], "new")
    editing.remove(source, [gone["run_id"]])
    export(source, tmp_path / "export.zip", "bundles", "results", False)
    visit(page, f"{url}/add")
    upload(page, tmp_path / "export.zip")
    says(page, "success", "Keptium [new]")
    says(page, "warning", "Gonium: withdrawn, as it is in the export")
    assert stored(app_store, "Keptium") == [("new",)] and stored(app_store, "Gonium") == []


@long
def test_a_pasted_page_with_a_post_is_stored(page, url, app_store):
    post = post_of(read_bundle(encoded(bundle(cpu="Postium"))), [])
    visit(page, f"{url}/add")
    paste(page, "Look:\n> " + post.replace("\n", "\n> "))
    click_twice(page, "Store 1 run", "at once")
    says(page, "success", "Postium: stored")
    assert stored(app_store, "Postium", "origin") == [("measured",)]


@long
def test_every_machine_of_a_long_paste_can_be_seen_and_is_saved(page, url, app_store):
    before = run_count(app_store)
    visit(page, f"{url}/add")
    paste(page, "machine,seconds\n" + "".join(f"box {n},{n}\n" for n in range(1, 26)))
    pick(page, "Machines shown", "21 to 25 of 25")
    expect(page.get_by_label("Label", exact=True).last).to_have_value("box 25")
    click(page, "Save 25 results")
    says(page, "info", "25 stored")
    assert run_count(app_store) == before + 25


@long
def test_a_finding_in_a_paste_and_its_fix_are_two_sentences(page, url):
    visit(page, f"{url}/add")
    paste(page, "The train_dataloader does not have many workers\n" + log("Intel N95", 630, 600))
    found = page.locator("[data-notice]").filter(has_text="few workers")
    expect(found).to_contain_text("the data loader has few workers. Raise the")


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    return download.value.path().read_text("utf-8-sig")


def test_a_download_holds_the_rows_on_the_screen(page, url):
    visit(page, f"{url}/sql", query="SELECT 7 AS earlier")
    page.locator("textarea").fill("SELECT 6 * 7 AS answer")
    assert downloaded(page) == "earlier\n7\n"
    settle(page)
    expect(page.get_by_role("cell")).to_have_text(["7"])
    click(page, "Run")
    expect(page.get_by_role("cell")).to_have_text(["42"])
    shows(page, "Download the 1 row below")
    assert downloaded(page) == "answer\n42\n"


@long
def test_a_query_is_guarded_and_a_mistake_explained(page, url):
    visit(page, f"{url}/sql")
    for query, text in [
        ("FROM read_text(1)", "can read only the views"),
        ("select * from result", "did you mean results?"),
        ("", "The query is empty"),
        ("SELECT 1234567.891::DOUBLE", re.compile(r"^1234567\.891$")),
        ("FROM runs WHERE false", "found no rows"),
    ]:
        page.locator("textarea").fill(query)
        click(page, "Run")
        shows(page, text)
    click(page, "Machines and their runs")
    expect(page.locator("textarea")).to_have_value(re.compile("FROM machines"))
    expect(page.get_by_role("columnheader", name="runs")).to_be_visible()
