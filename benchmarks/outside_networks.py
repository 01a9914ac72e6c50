"""Networks that are not in the suite, for predict_networks.py."""

from typing import Any

import torch
from torch import nn


def autoencoder() -> tuple[Any, ...]:
    model = nn.Sequential(nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 784))
    return model, torch.randn(256, 784), nn.MSELoss()


def lstm() -> tuple[Any, ...]:
    return (
        nn.LSTM(128, 256, 2, batch_first=True),
        torch.randn(16, 64, 128),
        lambda out: out[0].mean(),
    )


def separable() -> tuple[Any, ...]:
    blocks = [
        nn.Sequential(nn.Conv2d(96, 96, 3, padding=1, groups=96), nn.Conv2d(96, 96, 1), nn.ReLU())
        for _ in range(8)
    ]
    return nn.Sequential(*blocks), torch.randn(4, 96, 56, 56)


def vgg() -> tuple[Any, ...]:
    blocks = [
        nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        for a, b in ((3, 64), (64, 128), (128, 256), (256, 256))
    ]
    model = nn.Sequential(*blocks, nn.Flatten(), nn.Linear(1024, 10))
    return model, torch.randn(32, 3, 32, 32), nn.CrossEntropyLoss()


def encoder() -> tuple[Any, ...]:
    layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, 2), torch.randn(8, 128, 256), nn.MSELoss()
