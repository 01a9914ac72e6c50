"""Ingests numbered bundles one at a time, printing each number once it is acknowledged.

usage: writer.py REGISTRY NUMBER...

Every third is a resumed run, which supersedes the one before it.
"""

import sys

from benchsuite_registry.store.store import Store
from tests.support.bundles import bundle, case, put


def numbered(number):
    resumed = number % 3 == 2
    rounds = case(wobble=(1, 1.1, 0.9)[: 2 + resumed])
    return bundle(rounds, run_id=f"run-{number - resumed}", cpu=f"Testium {(number - resumed) % 5}")


if __name__ == "__main__":
    store = Store(sys.argv[1], reference=None)
    print("ready", flush=True)
    for number in map(int, sys.argv[2:]):
        print(number, *put(store, numbered(number)), flush=True)
