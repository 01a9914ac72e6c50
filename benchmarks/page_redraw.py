"""How long each page takes to redraw in Chromium, on a registry from `registry_scale --keep`.

usage: python -m benchmarks.page_redraw REGISTRY
"""

import statistics
import sys
import time

from tests.support import serving

PAGES = ("Ranking", "Compare", "Machine", "CPU or GPU?", "Add results", "SQL")
_IDLE = "[data-testid=stApp][data-test-script-state=notRunning]"


def main(registry: str) -> None:
    times: dict[str, list[float]] = {title: [] for title in PAGES}
    with serving.app(registry) as (url, _), serving.chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.goto(f"{url}/add")
        page.wait_for_selector("h1")
        for title in PAGES * 6:
            heading = page.locator("h1").first.inner_text()
            began = time.perf_counter()
            page.get_by_role("link", name=title).first.dispatch_event("click")
            page.wait_for_function(
                "h => (document.querySelector('h1')?.innerText ?? h) != h", arg=heading
            )
            page.wait_for_function("idle => document.querySelector(idle)", arg=_IDLE)
            page.evaluate(
                "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
            )
            times[title].append(time.perf_counter() - began)
            page.wait_for_timeout(500)
    # The first visit also loads that page's scripts.
    for title, (first, *later) in times.items():
        print(f"{title}: {statistics.median(later):.2f} s (first visit {first:.2f} s)")


if __name__ == "__main__":
    main(sys.argv[1])
