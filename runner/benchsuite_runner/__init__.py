"""Runs the benchmarks on the measured machine.

The worker imports this file under other interpreters, so it must import nothing.
"""

__version__ = "0.1.0"
