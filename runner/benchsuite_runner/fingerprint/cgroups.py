"""This process's CPU quota and memory limit, under cgroup v1 or v2."""

from pathlib import PurePosixPath

from benchsuite_runner.fingerprint.tree import Tree

_MOUNT = "sys/fs/cgroup"
_NO_LIMIT_BYTES = 2**60


def group_folders(tree: Tree, controller: str) -> list[str]:
    """The process's group and each above it, since the tightest limit holds.

    In a container the group's own folder is mounted as the top, so some do not exist.
    """
    paths = {}
    for line in tree.text("proc/self/cgroup").splitlines():
        if line.count(":") >= 2:
            _, controllers, path = line.split(":", 2)
            paths[controllers] = PurePosixPath(path.lstrip("/"))
    names = next((names for names in paths if controller in names.split(",")), "")
    mounts = dict.fromkeys([f"{_MOUNT}/{names}", f"{_MOUNT}/{controller}"])
    if not names:
        mounts = {_MOUNT: None, **mounts}
    group = paths.get(names, PurePosixPath())
    folders = (f"{mount}/{part}" for mount in mounts for part in (group, *group.parents))
    return [folder for folder in folders if tree.exists(folder)]


def cpu_quota(tree: Tree) -> tuple[float, str] | None:
    """The tightest quota in CPUs, and the folder of the group that has it."""
    quotas = []
    for folder in group_folders(tree, "cpu"):
        fields = tree.text(f"{folder}/cpu.max").split() or [
            tree.text(f"{folder}/cpu.cfs_{name}_us") for name in ("quota", "period")
        ]
        if len(fields) == 2 and all(field.isdecimal() and int(field) for field in fields):
            quotas.append((int(fields[0]) / int(fields[1]), folder))
    return min(quotas, default=None)


def memory_limit_bytes(tree: Tree) -> int | None:
    limits = [
        tree.number(f"{folder}/{name}")
        for folder in group_folders(tree, "memory")
        for name in ("memory.max", "memory.limit_in_bytes")
    ]
    return min((limit for limit in limits if limit and 0 < limit < _NO_LIMIT_BYTES), default=None)
