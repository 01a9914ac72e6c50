"""Time and memory of an import as its text grows. Both should grow in proportion."""

import tempfile
from pathlib import Path

from benchmarks.commands import command


def keras_epoch(number: int) -> str:
    bars = (f"{step}/500 [=====>....] - ETA: 9s - loss: 0.5\b\b\b\r" for step in range(1, 500))
    return f"Epoch {number}/99999\n{''.join(bars)}500/500 [==========] - 9s 18ms/step - loss: 0.5\n"


def tqdm_epoch(number: int) -> str:
    bars = (f"\rEpoch {number}:  50%|#####| {n}/500 [00:09<00:00, 55.0it/s]" for n in range(501))
    return "".join(bars) + "\n"


def short_epoch(number: int) -> str:
    return (
        f"Epoch {number}/9999999\n500/500 - 9s - loss: 0.5 - accuracy: 0.9 - 9s/epoch - 18ms/step\n"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.txt")
        for epoch in (keras_epoch, tqdm_epoch, short_epoch):
            results = []
            for megabytes in (10, 50):
                count = megabytes * 10**6 // len(epoch(10_000))
                with file.open("w", newline="") as log:
                    log.writelines(map(epoch, range(1, count)))
                results.append(command("import", file, "--registry", Path(folder, "registry")))
            (small, small_memory), (large, large_memory) = results
            print(
                f"{epoch.__name__}: 50 MB in {large:.1f} s and {large_memory:.0f} MiB, "
                f"{large / small:.1f}× the time and "
                f"{large_memory / small_memory:.1f}× the memory of 10 MB"
            )


if __name__ == "__main__":
    main()
