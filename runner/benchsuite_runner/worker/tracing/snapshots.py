"""Reads other threads' frames safely."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

# Python 3.11 makes a frame's object on demand. If that allocation starts a garbage collection,
# a finaliser can let the frame's thread run on and free it, and the interpreter crashes
# (https://github.com/python/cpython/issues/106883). Other versions do not collect there.
_COLLECTS_IN_ALLOCATIONS = sys.version_info[:2] == (3, 11)
_collection_paused = False
# Held while frames are read, so that one reader cannot resume collection under another.
_reading = threading.Lock()


class Snapshot(NamedTuple):
    """Innermost first, each frame with the instruction that it stood at."""

    frames: list[FrameType]
    offsets: list[int]


@contextlib.contextmanager
def reading_frames() -> Iterator[None]:
    global _collection_paused
    with _reading:
        if _COLLECTS_IN_ALLOCATIONS and gc.isenabled():
            _collection_paused = True
            gc.disable()
        try:
            yield
        finally:
            _resume_collection()


def _after_fork() -> None:
    """The thread that was reading does not exist in the child."""
    global _reading
    _reading = threading.Lock()
    _resume_collection()


def _resume_collection() -> None:
    global _collection_paused
    if _collection_paused:
        gc.enable()
        _collection_paused = False


def snapshot(frame: FrameType | None, outermost: FrameType | None = None) -> Snapshot:
    """A forked process still has its parent's frames, outside `_bootstrap`."""
    frames, offsets = [], []
    while frame is not None:
        frames.append(frame)
        offsets.append(frame.f_lasti)
        if frame is outermost or frame.f_code.co_name == "_bootstrap":
            break
        frame = frame.f_back
    return Snapshot(frames, offsets)


def snapshot_of_thread(thread: int) -> Snapshot:
    with reading_frames():
        return snapshot(sys._current_frames().get(thread))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
