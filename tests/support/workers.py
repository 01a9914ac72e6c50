"""What the manager would give a back end."""


def placement(**changes):
    usual = {"device": "cpu", "device_indices": [0], "threads": 1, "flush_denormals": False}
    return {**usual, "rank": 0, "ranks": 1, "rendezvous": "", **changes}
