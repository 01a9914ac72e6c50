"""Starts benchsuite in a container: as the owner of /results, with somewhere to write."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

assert sys.platform == "linux"

RESULTS = Path("/results")


def is_mounted() -> bool:
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return any(line.split()[4] == str(RESULTS) for line in mounts)


def switch_to_results_owner() -> None:
    owner = RESULTS.stat()
    if os.getuid() == 0 and (owner.st_uid or owner.st_gid):
        # This fails where the capability was dropped; the files are then root's.
        with contextlib.suppress(OSError):
            os.setgid(owner.st_gid)
            os.setuid(owner.st_uid)


def scratch_folder() -> str:
    """With --read-only, /dev/shm may be the only place that can be written."""
    for parent in (os.environ.get("TMPDIR"), "/tmp", "/dev/shm"):
        with contextlib.suppress(OSError):
            if parent:
                return tempfile.mkdtemp(prefix="benchsuite-", dir=parent)
    sys.exit("benchsuite: nothing in this container can be written; add --tmpfs /tmp")


def main() -> None:
    mounted = is_mounted()
    if mounted:
        switch_to_results_owner()
    scratch = scratch_folder()
    os.environ.update(TMPDIR=scratch, HOME=scratch)
    # PyTorch asks for the user's name, and a --user has none.
    os.environ.setdefault("USER", "benchsuite")
    if mounted and os.access(RESULTS, os.W_OK):
        os.environ.setdefault("BENCHSUITE_RESULTS", str(RESULTS))
        os.environ.setdefault("BENCHSUITE_DATA_DIR", str(RESULTS / ".benchsuite"))
    elif "BENCHSUITE_DATA_DIR" not in os.environ:
        os.environ["BENCHSUITE_DATA_DIR"] = f"{scratch}/data"
        os.environ["BENCHSUITE_EPHEMERAL"] = (
            "This user cannot write to /results" if mounted else "Nothing is mounted on /results"
        )
    arguments = sys.argv[1:] or ["run"]
    if arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version"):
        arguments.insert(0, "run")
    # -P: a file in /results must not be taken for a module.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "benchsuite", *arguments])


if __name__ == "__main__":
    main()
