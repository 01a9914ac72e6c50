"""The pages' limits on rows, with made-up machines and runs."""

import pytest
from playwright.sync_api import expect

from tests.support.bundles import bundle, case, put
from tests.support.reading_pages import answer, bars, machine_id, unfold
from tests.support.serving import HOST, enter, redrawn, shows, visit

pytestmark = pytest.mark.long
MACHINES, RUNS = 230, 205


@pytest.fixture(scope="module", autouse=True)
def _results(app_store):
    def boxes():
        for n in range(1, MACHINES + 1):
            cases = case(seconds=1 + n / 100), case("dqn-cartpole", 0.01 + n / 10_000)
            yield bundle(*cases, cpu=f"Boxium B{n}Z", host_id=HOST if n == MACHINES else f"h{n}")

    runs = (
        bundle(
            case(seconds=1 if n < 100 else 0.8),
            cpu="Longium",
            run_id=f"long-{n}",
            host_id="long",
            torch="2.12.0" if n < 100 else "2.13.0",
            started_at=f"2026-01-01T{n // 60:02}:{n % 60:02}:00Z",
        )
        for n in range(RUNS)
    )
    assert set(put(app_store, *boxes(), *runs)) == {"stored"}


def test_the_ranking_draws_200_rows_and_this_machine(page, url):
    visit(page, url)
    assert len(bars(page)) < 80
    with redrawn(page):
        page.get_by_text("Show all, up to the fastest 200").click()
    *fastest, own = bars(page)
    assert len(fastest) == 200 and f"B{MACHINES}Z" in own and own.endswith("◀ this machine")
    enter(page, "Find devices or machines", "boxium")
    shows(page, "The fastest 200 of 227 other matches")
    enter(page, "Find devices or machines", "b220z")
    assert {f"B{n}Z" for n in range(218, 223)} <= {word for b in bars(page) for word in b.split()}


def test_a_job_of_stored_times_draws_30_rows_and_a_search_reaches_the_others(page, url):
    visit(page, f"{url}/ranking", workload="dqn-cartpole torch 32")
    *fastest, own = bars(page)
    assert len(fastest) == 30 and own.endswith("◀ this machine")
    shows(page, "Search for a machine to see its place")
    enter(page, "Find devices or machines", "b100z")
    expect(answer(page)).to_contain_text("Boxium B100Z")
    assert len(bars(page)) == 6 and "B100Z" in bars(page)[2]


def test_a_machine_with_over_200_runs_says_so_and_opens_any_of_them(page, url, app_store):
    machine = machine_id(app_store, "cpu_model = 'Longium'")
    visit(page, f"{url}/machine", machine=machine)
    shows(page, f"The latest 200 of {RUNS} runs")
    run = page.get_by_role("combobox", name="Run")
    expect(run).to_have_value("2026-01-01 03:24:00 UTC")
    over_time = unfold(page, "Its runs over time")
    expect(over_time.locator("table").last.get_by_role("row")).to_have_count(201)
    expect(over_time).to_contain_text("1.25× faster")
    visit(page, f"{url}/machine", machine=machine, run="long-0")
    expect(run).to_have_value("2026-01-01 00:00:00 UTC")
