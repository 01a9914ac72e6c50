import json
import random
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchsuite_registry.importers.assign_workload import Overrides, assign_workloads
from benchsuite_registry.importers.decoding import MAX_PASTE_BYTES
from benchsuite_registry.importers.parse import paste_json, read_paste
from benchsuite_registry.importers.to_bundle import bundles_of
from benchsuite_registry.store.reference import shipped_folder
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.reading import read_bundle, read_bundle_file
from tests.registry.importers.test_devices_and_reports import PLACES, REPORTS
from tests.registry.importers.test_hardware import SAMPLES
from tests.registry.importers.test_timings import LOGS
from tests.registry.importers.test_trainers import STEP_TIMES, TRAINERS
from tests.support.commands import (
    BENCHSUITE,
    ROOT,
    SHARED,
    as_json,
    benchsuite,
    needs_shared,
    refusal,
)

PASTES = ROOT / "tests/fixtures/pastes"
POST, KERAS, CSV = (
    (PASTES / name).read_text(encoding="utf-8")
    for name in ("three-machines.txt", "keras.txt", "timings.csv")
)
SEEDS = [POST, KERAS, CSV, *(text for text, _ in (*SAMPLES.values(), *LOGS.values()))]
SEEDS += [text for text, *_ in (*TRAINERS.values(), *REPORTS.values(), *PLACES.values())]
SEEDS += STEP_TIMES.values()


def imported(data, **overrides):
    paste = read_paste(data if isinstance(data, bytes) else data.encode())
    assign_workloads(paste, Overrides(**overrides))
    return paste, [read_bundle(b.to_json().encode()).bundle for b in bundles_of(paste, None)]


def test_a_post_becomes_one_record_for_each_machine():
    records = paste_json(imported(POST, workload="resnet18-train")[0])["records"]
    assert [(r["hardware"]["cpu_model"], r["hardware"]["gpu_count"]) for r in records] == [
        ("12th Gen Intel(R) Core(TM) i5-1235U CPU @ 1.30GHz", None),
        ("Cortex-A72", None),
        ("AMD EPYC 7R32", 2),
    ]
    shown = ("workload", "device", "epoch_seconds", "mean_epoch_seconds", "lines")
    assert [[tuple(map(timing.get, shown)) for timing in r["timings"]] for r in records] == [
        [
            ("resnet18-train", "cpu", [1260, 1200], 1230, [17, 20, 22]),
            ("resnet18-infer", "cpu", [121, 119], 120, [18, 21, 23]),
        ],
        [],
        [("resnet18-train", "cuda", [], 45, [53])],
    ]


SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-le"),
    "Shift-JIS": lambda text: text.encode("cp932"),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "fence": lambda text: f"```text\n{text}```\n".encode(),
    "quoted": lambda text: re.sub("(?m)^", "> ", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "title": lambda text: f"My timings: the results\n\n{text}".encode(),
    "notebook": lambda text: json.dumps(
        {"cells": [{"outputs": [{"text": text.splitlines(True)}]}]}
    ).encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("text", [POST, KERAS, CSV], ids=["post", "keras", "csv"])
def test_text_as_people_save_it_gives_the_same_bundles(text, saved_as):
    assert imported(SAVED_AS[saved_as](text))[1] == imported(text)[1]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("学習時間: 3 分", "cp932"),
        ("学習時間: 3 分", "euc_jp"),
        ("训练时间: 3 分钟", "gb18030"),
        ("Время обучения: 3 мин", "cp1251"),
        ("Время обучения: 3 мин", "cp866"),
        ("Durée d'entraînement: 3 min", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_detected(text, encoding):
    assert imported(f"{text}\n".encode(encoding))[1] == imported(text)[1]


def test_a_log_truncated_inside_a_character_is_still_read():
    assert imported(POST.encode() + "学".encode()[:2])[1] == imported(POST)[1]


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t"),
        CSV + "Total,,,,,,,,5813.25\n",
        CSV.replace("\n", "\n,,,,,,,,\n\n"),
        CSV.replace("resnet18-train,torch", "ResNet18-Train,PyTorch").replace(
            "batch_size", "Batch Size"
        ),
        CSV.replace("2950.5", '"2,950.5"').replace("1710", '"1,710"'),
    ],
    ids=[
        "semicolons and decimal commas",
        "tabs",
        "a total",
        "empty rows",
        "letter case",
        "thousands",
    ],
)
def test_a_csv_as_spreadsheets_save_it_gives_the_same_bundles(text):
    assert imported(text)[1] == imported(CSV)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("machine;seconds\na;1.234", "line 2: 1.234 may have a thousands separator"),
        ("machine,seconds\na,1,5", "line 2 has more cells"),
        ("machine,seconds\nb,fast", "line 2: this row is ignored: 'fast'"),
        ("machine,device,seconds\na,tpu,5", "not one of cpu, cuda"),
        ("machine,workload,seconds\na,resnet18,5", "did you mean"),
    ],
)
def test_a_bad_csv_row_is_named(text, message):
    with pytest.raises(InputError, match=message):
        imported(text)


@pytest.mark.parametrize("time", ["", "NaN", "#N/A", "inf", "0"])
def test_a_row_with_no_time_costs_only_that_row(time):
    paste, bundles = imported(f"machine,seconds\na,5\nb,{time}\nc,7")
    assert [bundle.label for bundle in bundles] == ["a", "c"]
    assert paste.warnings[0].startswith("line 3: this row is ignored")


@pytest.mark.parametrize("saved_as", sorted(SAVED_AS.keys() - {"Shift-JIS"}))
def test_trainers_logs_and_reports_as_people_save_them_give_the_same_bundles(saved_as):
    for text, *_ in (*TRAINERS.values(), *REPORTS.values(), *PLACES.values()):
        assert imported(SAVED_AS[saved_as](text + "\n"))[1] == imported(text)[1], text


def test_the_documented_template_is_the_one_that_is_tested():
    assert CSV in (ROOT / "docs/import.md").read_text(encoding="utf-8")


def test_two_logs_that_may_differ_are_not_pooled():
    _, bundles = imported(LOGS["Keras 1"][0] + "\n" + LOGS["Keras 1"][0].replace("29s", "3s"))
    assert len({bundle.source.place for bundle in bundles}) == 2


def test_an_import_is_a_custom_workload_unless_one_is_named(data_dir):
    file = PASTES / "keras.txt"
    shown = benchsuite("import", file, "--dry-run")
    assert "lines 3 to 9" in shown.stdout and "First epoch: 71 s" in shown.stdout
    assert "fits resnet50-cifar-train" in shown.stderr and not data_dir.exists()
    query = "SELECT workload, epoch_seconds FROM results WHERE label = 'mine' ORDER BY 2 DESC"
    actions = [as_json("import", file, "--label", "mine")["stored"][0]["action"] for _ in range(2)]
    assert actions == ["stored", "already_there"]
    assert [row["workload"][:7] for row in as_json("sql", query)] == ["custom/"] * 2

    benchsuite("import", "-", "--label", "mine", "--workload", "resnet50-cifar-train", input=KERAS)
    assert len(as_json("sql", query)) == 2
    (row,) = as_json("compare", "m1", "mine")["rows"]
    assert (row["speedup"], row["verdict"]) == (pytest.approx(111 / 47.5), "indicative")


def test_no_name_or_path_of_a_paste_is_stored(data_dir):
    benchsuite("import", PASTES / "three-machines.txt")
    stored = b"".join(file.read_bytes() for file in data_dir.rglob("*.json"))
    assert b"i5-1235U" in stored
    assert not re.search(rb"someone|private-host|three-machines|00:1B", stored)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.log").open("wb") as file:
        file.truncate(MAX_PASTE_BYTES + 1)
    assert "larger than 64 MiB" in refusal("import", tmp_path / "huge.log")


def survives(data):
    try:
        paste, bundles = imported(data, workload="resnet18-train")
    except InputError:
        return False
    assert len(bundles) >= len(paste.records) and json.dumps(paste_json(paste), allow_nan=False)
    return True


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Nd"])))
def test_prose_after_a_log_changes_none_of_its_figures(prose):
    assert figures(imported(f"{KERAS}{prose}", workload="resnet18-train")[1]) == figures(
        imported(KERAS, workload="resnet18-train")[1]
    )


def test_an_overlong_field_of_lscpu_costs_none_of_the_others():
    paste, _ = imported(f"Architecture: {'x' * 300}\nCPU(s): 4\nModel name: Intel(R) N100\n")
    assert paste.records[0].fingerprint.cpu.logical_cpus == 4


def mutated(rng, text):
    odd = [
        "0",
        "00:00",
        "9" * 30,
        "-1",
        "",
        " ",
        "\n",
        "\r",
        ":",
        "/",
        "|",
        "٣",
        "²",
        ",",
        '"',
        "e99",
        "\\ud800",
    ]
    pieces = re.findall(r"\d+|\w+|.", text, re.DOTALL)
    for _ in range(rng.randint(1, 6)):
        place, other = rng.randrange(len(pieces)), rng.choice(SEEDS)
        start = rng.randrange(len(other))
        pieces[place] = rng.choice([*odd, pieces[place] * 500, other[start : start + 200]])
    return "".join(pieces).encode()


@pytest.mark.parametrize("rounds", [10, pytest.param(400, marks=pytest.mark.long)])
def test_fuzzing_every_format_finds_no_crash(rounds):
    rng = random.Random(rounds)
    results = [survives(mutated(rng, seed)) for seed in SEEDS for _ in range(rounds)]
    assert 0.5 < sum(results) / len(results) < 1


@needs_shared
@pytest.mark.long
@pytest.mark.parametrize("corpus", ["corpus", "corpus-written", "corpus-threads"])
def test_the_command_reads_every_file_of_the_corpus_right(corpus):
    check = [sys.executable, SHARED / "tools/check-corpus", "--command", " ".join(BENCHSUITE)]
    check += ["--corpus", SHARED / corpus]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def figures(bundles):
    def of(case):
        seen = [(one.kind, round(one.seconds, 3)) for one in case.observations]
        return case.workload, case.device, case.device_count, case.variant, case.gpu_model, seen

    return sorted(
        (str(b.fingerprint.cpu.logical_cpus), str(list(map(of, b.cases)))) for b in bundles
    )


def report(number):
    text = next((SHARED / "field-reports").glob(f"{number}*")).read_text(encoding="utf-8")
    files = (shipped_folder() / "field-reports").glob(f"{number}*")
    return text, [read_bundle_file(file).bundle for file in files]


@needs_shared
@pytest.mark.parametrize(
    ("number", "workload"), [("002", "resnet50-cifar-train"), ("004", "resnet18-train")]
)
def test_a_field_report_agrees_with_the_reference_data(number, workload):
    text, shipped = report(number)
    paste, bundles = imported(text, workload=workload)
    assert len(paste.records) == 8 and figures(bundles) == figures(shipped)


@needs_shared
@pytest.mark.parametrize("seed", range(20))
def test_report_004_reordered_and_with_other_figures_imports_as_well(seed):
    text, _ = report("004")
    text = re.sub(r"\[(\d\d):(\d\d)<", lambda m: f"[{2 * int(m[1])}:{m[2]}<", text)
    text = re.sub(r"(\(分\): )([\d.]+)", lambda m: f"{m[1]}{2 * float(m[2]) - 0.3:.3f}", text)
    head, *sections = text.split("t" * 20)
    random.Random(seed).shuffle(sections)
    shuffled = "\n\n".join([head, *sections])
    wanted = figures(imported(text, workload="resnet18-train")[1])
    assert figures(imported(shuffled, workload="resnet18-train")[1]) == wanted
    assert len(wanted) == 8 and "unknown" not in str(wanted)
