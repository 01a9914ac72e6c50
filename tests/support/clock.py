"""Lines for the scripts that the tests watch or time."""

# With these first, `ab` reads a script's time exactly, however busy the machine is. The worker's
# clock stands still, except where the script calls `spend(seconds)`.
CLOCK = """
import sys, time
_real, _now = time.perf_counter, [time.perf_counter()]
def spend(seconds):
    _now[0] += seconds
    return _now[0]
for _name, _module in list(sys.modules.items()):
    if _name.startswith(("time", "benchsuite")) and vars(_module).get("perf_counter") is _real:
        _module.perf_counter = lambda: spend(1e-8)
"""

# One line for a watched script whose test does not need the device's limits to be accurate.
QUICK_PROBES = (
    "from benchsuite_runner.worker import probes; "
    "probes._LIMITS_SECONDS = probes._TRIAL_SECONDS = 0.002"
)
