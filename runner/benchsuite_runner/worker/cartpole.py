"""Deep Q-learning on a cart-pole that is simulated on the host."""

import math
import random
from typing import Protocol

import numpy as np

from benchsuite_runner.protocol import Definition
from benchsuite_runner.worker.seeded import Array

_GRAVITY, _CART_MASS, _POLE_MASS, _HALF_POLE, _FORCE, _TICK = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
_TRACK_END, _FALLEN = 2.4, math.radians(12)

State = tuple[float, ...]


class Learner(Protocol):
    def predict(self, inputs: Array) -> Array: ...

    def train_on_batch(self, inputs: Array, targets: Array) -> None: ...


def advance(state: State, push_right: bool) -> tuple[State, bool]:
    """The state one tick later, and whether the episode has ended."""
    position, speed, angle, spin = state
    mass, sine, cosine = _CART_MASS + _POLE_MASS, math.sin(angle), math.cos(angle)
    push = ((_FORCE if push_right else -_FORCE) + _POLE_MASS * _HALF_POLE * spin**2 * sine) / mass
    inertia = _HALF_POLE * (4 / 3 - _POLE_MASS * cosine**2 / mass)
    spin_rate = (_GRAVITY * sine - cosine * push) / inertia
    speed_rate = push - _POLE_MASS * _HALF_POLE * spin_rate * cosine / mass
    position, angle = position + _TICK * speed, angle + _TICK * spin
    ended = abs(position) > _TRACK_END or abs(angle) > _FALLEN
    return (position, speed + _TICK * speed_rate, angle, spin + _TICK * spin_rate), ended


class Agent:
    def __init__(self, network: Learner, definition: Definition, batch_size: int) -> None:
        self._network, self._batch_size = network, batch_size
        self._discount, self._exploration = definition["discount"], definition["exploration"]
        self._random = random.Random(definition["seed"])
        self._sampler = np.random.default_rng(definition["seed"])
        size = definition["replay"]
        self._states = np.zeros((2, size, 4), np.float32)
        self._actions = np.zeros(size, np.int64)
        self._not_done = np.zeros(size, np.float32)
        self._slot = 0
        self._state = self._new_episode()
        for _ in range(size):
            self._act(self._random.randrange(2))

    def step(self) -> None:
        values = self._network.predict(np.array([self._state], np.float32))
        explores = self._random.random() < self._exploration
        self._act(self._random.randrange(2) if explores else int(values.argmax()))

        size = self._batch_size
        picks = self._sampler.integers(len(self._actions), size=size)
        before, after = self._states[:, picks]
        values = self._network.predict(np.concatenate([before, after]))
        targets = values[:size].astype(np.float32)
        future = self._discount * self._not_done[picks] * values[size:].max(axis=1)
        targets[np.arange(size), self._actions[picks]] = 1 + future
        self._network.train_on_batch(before, targets)

    def _act(self, action: int) -> None:
        after, ended = advance(self._state, bool(action))
        self._states[:, self._slot] = self._state, after
        self._actions[self._slot], self._not_done[self._slot] = action, not ended
        self._slot = (self._slot + 1) % len(self._actions)
        self._state = self._new_episode() if ended else after

    def _new_episode(self) -> State:
        return tuple(self._random.uniform(-0.05, 0.05) for _ in range(4))
