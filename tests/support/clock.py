"""The start of a script whose time `ab` reads exactly, however busy the machine is.

The worker's clock stands still, except where the script calls `spend(seconds)`.
"""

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
