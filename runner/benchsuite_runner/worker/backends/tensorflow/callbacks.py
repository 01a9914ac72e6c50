"""A callback for each step of Keras's `fit` that does not change its speed."""

from typing import Any

import keras


class StepCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Wraps the training function. An `on_train_batch_end` hook would make Keras read the loss in
    the training thread after every step, which a plain `fit` leaves to another thread.
    """

    def stepped(self, logs: Any) -> None:
        raise NotImplementedError

    def on_train_begin(self, logs: Any = None) -> None:
        self._step, self.model.train_function = self.model.train_function, self._step_and_report

    def on_train_end(self, logs: Any = None) -> None:
        self.model.train_function = self._step

    def _step_and_report(self, *arguments: Any) -> Any:
        logs = self._step(*arguments)
        self.stepped(logs)
        return logs
