import sys

import psutil

from tests.support import serving
from tests.support.commands import ROOT


def test_streamlit_run_shows_the_machines_on_loopback_from_any_folder(tmp_path):
    port = serving.free_port()
    command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port", port]
    with (
        serving.served([*command, "--server.headless", "true"], port, cwd=tmp_path) as (
            url,
            server,
        ),
        serving.chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(url)
        page.locator("svg text", has_text="N100").first.wait_for(timeout=60_000)
        connections = psutil.Process(server.pid).net_connections()
        assert {c.laddr.ip for c in connections if c.status == "LISTEN"} == {"127.0.0.1"}
