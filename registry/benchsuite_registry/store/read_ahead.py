"""Puts the bundles of a large ingest into canonical form in a second process.

That is half the work of storing one, and does not touch the registry.
"""

import contextlib
import itertools
import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor

from benchsuite_registry.store.sources import Item
from benchsuite_runner.errors import InputError
from benchsuite_runner.schema.reading import canonical_form

# A smaller ingest finishes before a second process would have started.
_MIN_ITEMS = 50
_BATCH_BYTES, _BATCH_ITEMS, _BATCHES_AHEAD = 2**21, 200, 2
_MAX_CANONICAL_BYTES = 2**20


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The same items, in the same order."""
    rest = iter(items)
    yield from itertools.islice(rest, _MIN_ITEMS)
    if (following := next(rest, None)) is None:
        return
    waiting: deque[Future[list[Item]]] = deque()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _die_with_parent) as pool:
        for batch in _batches(itertools.chain([following], rest)):
            waiting.append(pool.submit(_canonical, batch))
            if len(waiting) > _BATCHES_AHEAD:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()


def _batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += len(item.content) if isinstance(item.content, bytes) else 0
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_ITEMS:
            yield batch
            batch, size = [], 0
    yield batch


def _canonical(batch: list[Item]) -> list[Item]:
    """Invalid and large items are returned unchanged, for the main process to handle."""
    for index, (name, content) in enumerate(batch):
        with contextlib.suppress(InputError):
            form = canonical_form(content) if isinstance(content, bytes) else None
            if form and len(form) < _MAX_CANONICAL_BYTES:
                batch[index] = Item(name, form)
    return batch


def _die_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
