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


def trainer_epoch(number: int) -> str:
    steps = range(50 * number, 50 * number + 50)
    bars = (f"\r 5%|#| {n}/99999999 [{n // 120}:{n // 2 % 60:02}<9:09:09, 2.00it/s]" for n in steps)
    return "".join(bars) + (
        f"\n{{'loss': 0.5, 'epoch': {number}.0}}\n100%|#| 9/9 [00:03<00:00, 3.00it/s]\n"
        f"{{'eval_runtime': 3.0, 'eval_steps_per_second': 3.0, 'epoch': {number}.0}}\n"
    )


def ultralytics_epoch(number: int) -> str:
    return (
        "".join(f"\r {number}/9999999 640: 50% ━━━─── {n}/50 2.0it/s 25.0s" for n in range(51))
        + "\n"
    )


def timm_epoch(number: int) -> str:
    line = "Train: {} [{}/500]  Time: 0.4s,  320/s  (0.412s,  310/s)  Data: 0.011 (0.019)\n"
    return "".join(line.format(number, step) for step in range(49, 500, 50))


def table_row(number: int) -> str:
    return "epoch\ttrain_loss\ttime\n" * (number == 1) + f"{number}\t0.412377{' ' * 40}\t01:47\n"


def own_line(number: int) -> str:
    return f"device: cuda\nTrain epoch: {number}, loss: 0.9000, entropy: 2.1033, time: 141.2s\n"


def main() -> None:
    logs = keras_epoch, tqdm_epoch, short_epoch, trainer_epoch, ultralytics_epoch, timm_epoch
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "log.txt")
        for epoch in (*logs, table_row, own_line):
            results = []
            for megabytes in (2, 20):
                count = megabytes * 10**6 // len(epoch(1000).encode())
                with file.open("w", encoding="utf-8", newline="") as log:
                    log.writelines(map(epoch, range(1, count)))
                results.append(command("import", file, "--dry-run"))
            (small, _), (large, memory) = results
            print(
                f"{epoch.__name__}: 20 MB in {large:.1f} s and {memory:.0f} MiB, "
                f"{large / small:.1f}× the time of 2 MB"
            )


if __name__ == "__main__":
    main()
