import math
import random

import pytest

from benchsuite.render.hosts import history_lines
from benchsuite_registry.analysis.results.records import timings_of
from benchsuite_registry.services import editing
from benchsuite_registry.services.lookup import side_of
from benchsuite_registry.services.read_operations import history_of, outliers_of
from benchsuite_runner.schema.series import Job
from tests.support.bundles import bundle, case, parsed, put, write
from tests.support.commands import as_json, benchsuite

RESNET = Job("resnet18-train", "torch", 8)
JOBS = ("resnet18-train", "resnet18-infer", "cnn-mnist-train", "mlp-mnist-train", "dqn-cartpole")


def flags(store):
    return dict(store.reader().fetch("SELECT label, flags FROM results"))


def test_an_unknown_or_impossible_result_is_kept_flagged_and_not_ranked(store):
    put(
        store,
        bundle(case(), label="valid"),
        bundle(case(workload_digest="f" * 16), label="changed"),
        bundle(case("next-years-workload"), label="unknown"),
        bundle(case(seconds=1e-4), label="too fast"),
        bundle(case("membw", 1e-6), label="too much bandwidth"),
        bundle(case("custom/mine"), label="own"),
    )
    assert flags(store) == {
        "valid": [],
        "changed": ["unknown_digest"],
        "unknown": ["unknown_digest"],
        "too fast": ["implausible"],
        "too much bandwidth": ["implausible"],
        "own": [],
    }
    assert [(t.runs, round(t.seconds, 2)) for t in store.reader().job_timings(RESNET)] == [(1, 1)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_a_result_far_from_identical_machines_is_flagged_whenever_it_arrives(store, order):
    runs = [
        bundle(case(seconds=s), label=f"h{n}", host_id=f"h{n}") for n, s in enumerate((1, 1.1, 9))
    ]
    for number in order:
        assert not any(flags(store).values())
        put(store, runs[number])
    assert flags(store) == {"h0": [], "h1": [], "h2": ["far_from_peers"]}
    (pooled,) = store.reader().job_timings(RESNET)
    assert (pooled.runs, pooled.spread) == (2, pytest.approx(1.1 ** (0.5**0.5) - 1, rel=1e-3))
    editing.remove(store, ["h0"])
    assert not any(flags(store).values())


def test_one_host_cannot_outvote_the_others_with_many_runs(store):
    put(store, *(bundle(case(seconds=9), label="loud", host_id="loud") for _ in range(9)))
    put(store, *(bundle(case(), label=name, host_id=name) for name in "ab"))
    assert flags(store) == {"loud": ["far_from_peers"], "a": [], "b": []}


def noisy_host(rng, name, slowdown=1.0):
    def wobble():
        return [slowdown * math.exp(rng.gauss(0, 0.08)) for _ in range(5)]

    return bundle(*(case(job, wobble=wobble()) for job in JOBS), host_id=name)


@pytest.mark.parametrize("siblings", [1, 2, 60])
def test_outliers_are_the_slow_hosts_and_no_others(store, siblings):
    rng = random.Random(siblings)
    put(store, *(noisy_host(rng, f"node-{n}") for n in range(siblings)))
    assert outliers_of(store.reader()) == []
    put(store, noisy_host(rng, "dusty", 1.6), bundle(case(seconds=2), cpu="Other", host_id="x"))
    ((_, outlier),) = outliers_of(store.reader())
    assert (outlier.host_id, outlier.siblings) == ("dusty", siblings)
    assert outlier.slowdown == pytest.approx(1.6, rel=0.1)


def updated_host():
    def run(day, driver, torch, gpu_seconds, cpu_seconds):
        cases = case(seconds=gpu_seconds, device="cuda"), case(seconds=cpu_seconds)
        started = f"2026-03-{day:02}T10:00:00Z"
        return bundle(
            *cases, gpus=["Card"], driver=driver, torch=torch, host_id="desk", started_at=started
        )

    return [
        run(4, "560", "2.5.0", 0.2, 0.5),
        run(1, "550", "2.4.0", 0.1, 1),
        run(2, "550", "2.4.0", 0.101, 1.01),
        run(3, "560", "2.4.0", 0.2, 0.99),
    ]


def test_a_hosts_history_shows_which_update_changed_its_speed(store):
    put(store, *updated_host())
    found = history_of(store.reader(), "desk").to_json()["changes"]
    assert all(change["may_be_drift"] for change in found)
    assert sorted(
        (c["started_at"][:10], c["change"], c["device"], c["verdict"]) for c in found
    ) == [
        ("2026-03-03", "driver 550 → 560", "cuda", "slower"),
        ("2026-03-04", "torch 2.4.0 → 2.5.0", "cpu", "faster"),
        ("2026-03-04", "torch 2.4.0 → 2.5.0", "cuda", "equivalent"),
    ]


@pytest.mark.usefixtures("built_registry")
def test_the_commands_show_history_older_series_and_outliers(tmp_path):
    rng = random.Random(0)
    runs = [*updated_host(), noisy_host(rng, "good"), noisy_host(rng, "bad", 2)]
    benchsuite("ingest", *(write(tmp_path / f"{n}.json", run) for n, run in enumerate(runs)))
    assert "driver 550 → 560" in benchsuite("history", "desk").stdout
    assert "2 runs with driver 550, torch 2.4.0" in " ".join(
        benchsuite("compare", "desk", "good").stdout.split()
    )
    assert [outlier["host_id"] for outlier in as_json("machines", "--outliers")] == ["bad"]
    assert "5 of 5 cases" in benchsuite("machines", "--outliers").stdout


@pytest.mark.parametrize(
    ("system", "peak_mib", "flags"),
    [
        ("windows", 9000, ["gpu_memory_spill"]),
        ("wsl", 8000, ["gpu_memory_spill"]),
        ("windows", 6000, []),
        ("linux", 8000, []),
    ],
)
def test_a_case_that_spilled_into_ram_is_flagged_and_not_ranked(store, system, peak_mib, flags):
    spilled = case(device="cuda", gpu_model="RTX 3050")
    for one in spilled["rounds"]:
        one["peak_memory_mib"] = peak_mib
    document = bundle(spilled, gpus=["RTX 3050"])
    document["fingerprint"]["platform"]["os"] = system
    put(store, document)
    assert store.reader().fetch("SELECT flags FROM results") == [(flags,)]
    assert len(store.reader().jobs()) == 1 - len(flags)


def busy(one):
    for each in one["rounds"]:
        each["conditions"] = {"other_load": 3.9}
    return one


def test_a_busy_run_is_neither_ranked_nor_pooled_nor_a_peer(store):
    put(store, bundle(case(), host_id="idle", label="idle"))
    later = {"started_at": "2026-02-01T00:00:00Z"}
    put(store, *(bundle(busy(case(seconds=5)), host_id=host, **later) for host in "abc"))
    put(store, bundle(busy(case(seconds=5)), torch="2.14.0", **later))
    reader = store.reader()
    (machine,) = reader.machines()
    side = side_of(reader, machine.machine_id)
    for (timing,) in (reader.job_timings(RESNET), side.timings):
        assert (timing.runs, timing.seconds) == (1, pytest.approx(1, rel=0.01))
    assert any(each.startswith("3 runs with a busy CPU") for each in side.left_out)
    assert flags(store)["idle"] == [] and reader.left_out() == {machine.machine_id: "busy"}


def test_a_busy_run_of_a_changed_model_still_replaces_the_old_model(store):
    changed = busy(case("custom/mine", 3, workload_digest="1" * 16))
    put(store, bundle(case("custom/mine")), bundle(changed, started_at="2026-02-01T00:00:00Z"))
    (timing,) = side_of(store.reader(), "testium").timings
    assert timing.seconds == pytest.approx(3, rel=0.01)


def test_one_impossible_result_takes_its_devices_others_out_of_rankings(store):
    card = {"device": "cuda", "gpu_model": "NVIDIA GeForce GTX 1650"}
    # 20 TFLOP/s, which many a card reaches, and this one of 3 cannot.
    cases = case("matmul", 5e-5, **card), case(seconds=0.05, **card), case()
    document = bundle(*cases, gpus=[card["gpu_model"]])
    put(store, document)
    reader = store.reader()
    found = reader.fetch("SELECT device, flags FROM results ORDER BY workload, device")
    assert found == [("cuda", ["implausible"]), ("cpu", []), ("cuda", ["implausible_run"])]
    assert [timing.device for timing in reader.job_timings(RESNET)] == ["cpu"]
    assert list(reader.left_out().values()) == ["implausible"]
    assert [t.is_rankable for t in timings_of(parsed(document))] == [False, False, True]


def test_keras_without_xla_is_not_ranked_but_can_be_compared(store):
    def run(name, xla):
        keras = case(framework="tensorflow", device="cuda", settings={"xla": xla})
        return bundle(keras, case(framework="tensorflow", settings={"xla": False}), cpu=name)

    put(store, run("With", True), run("Without", False))
    reader = store.reader()
    ranked = reader.job_timings(RESNET._replace(framework="tensorflow"))
    assert sorted((reader.machine(t.machine_id).machine, t.device) for t in ranked) == [
        ("With", "cpu"),
        ("With", "cuda"),
        ("Without", "cpu"),
    ]
    assert list(reader.left_out().values()) == ["without XLA"]
    assert [t.why_unranked for t in side_of(reader, "without").timings] == ["without XLA"]


def test_history_shows_each_runs_own_time_and_a_change_of_the_model(store):
    def run(day, seconds, digest):
        model = case("custom/mine", seconds, workload_digest=digest * 16)
        return bundle(model, host_id="desk", started_at=f"2026-03-0{day}T10:00:00Z")

    put(store, run(1, 0.0062, "a"), run(2, 0.0203, "b"))
    found = history_of(store.reader(), "desk")
    shown = found.to_json()
    seconds = [result["step_seconds"] for run in shown["runs"] for result in run["results"]]
    assert seconds == pytest.approx([0.0062, 0.0203], rel=0.01)
    assert [(c["change"], c["verdict"]) for c in shown["changes"]] == [("the model", "slower")]
    text = "\n".join(history_lines(found))
    assert "6.20 ms a step" in text and "20.3 ms a step" in text and "±" not in text


def test_history_of_many_jobs_has_a_column_for_each_run(store):
    runs = [bundle(*(case(f"custom/{j}", n) for j in "abc"), host_id="desk") for n in range(1, 7)]
    put(store, *runs)
    text = "\n".join(history_lines(history_of(store.reader(), "desk")))
    assert [text.count(f"{n}.00 s a step") for n in range(1, 7)] == [3] * 6
