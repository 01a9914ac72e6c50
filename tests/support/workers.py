"""What the manager would give a back end."""


def placement(**changes):
    usual = {"device": "cpu", "device_indices": [0], "threads": 2, "flush_denormals": False}
    return {**usual, "rank": 0, "ranks": 1, "rendezvous": "", **changes}
