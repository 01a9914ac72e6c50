"""What the manager would give a back end, and a worker's count without the worker."""


def placement(**changes):
    usual = {"device": "cpu", "device_indices": [0], "threads": 1, "flush_denormals": False}
    return {**usual, "rank": 0, "ranks": 1, "rendezvous": "", **changes}


def count_here(options, kernels, scratch, alternatives=()):
    """In the place of `count_model`."""
    from benchsuite_runner.manager.counting import counted_case
    from benchsuite_runner.worker.backends.pytorch.meta_count import count_task

    return count_task({**counted_case(options, kernels), "alternatives": alternatives})
