"""A run's budget of steps and minutes, its progress bar, and when to save."""

import signal
import threading
import time
from collections.abc import Mapping
from types import FrameType
from typing import Any, Self

from rich import progress
from rich.console import Console

SAVE_EVERY_S = 60.0
LINE_EVERY_S = 15.0  # where there is no terminal to draw a bar on


class Progress:
    """Use it as `with Progress(...) as progress: while not progress.finished: ...; progress.update(...)`.

    The first Ctrl-C or SIGTERM only sets `finished`, so that the trainer saves a whole update before it leaves.
    """

    def __init__(
        self, title: str, steps: int | None, minutes: float | None, steps_done: int = 0, seconds_done: float = 0.0
    ) -> None:
        """Both budgets cover the whole run, with what was done before a resume. The first one spent ends it."""
        self.steps_done = steps_done
        self.interrupted = False
        self._title, self._steps, self._minutes = title, steps, minutes
        self._saved_s = self._printed_s = time.monotonic()
        self._started_s = self._saved_s - seconds_done
        self._handlers: dict[signal.Signals, Any] = {}
        console = Console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=16),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[figures]}", markup=False),
            console=console,
            disable=not console.is_terminal,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task(title, total=1.0, figures="")
        self._bar.update(self._task, completed=self.fraction)

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._handlers = {kind: signal.signal(kind, self._interrupt) for kind in (signal.SIGINT, signal.SIGTERM)}
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
        self._restore_handlers()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started_s

    @property
    def fraction(self) -> float:
        of_steps = self.steps_done / self._steps if self._steps else 0.0
        of_time = self.seconds / 60 / self._minutes if self._minutes else 0.0
        return min(1.0, max(of_steps, of_time))

    @property
    def finished(self) -> bool:
        return self.interrupted or self.fraction >= 1.0

    def update(self, steps_done: int, figures: Mapping[str, float]) -> None:
        self.steps_done = steps_done
        text = "  ".join([f"{steps_done:,} steps", *(f"{name} {value:.3g}" for name, value in figures.items())])
        self._bar.update(self._task, completed=self.fraction, figures=text)
        if self._bar.disable and (self.finished or time.monotonic() - self._printed_s >= LINE_EVERY_S):
            self._printed_s = time.monotonic()
            line = f"{self._title} {self.fraction:4.0%}  {self.seconds / 60:.1f} min  {text}"
            self._bar.console.out(line, highlight=False)

    def save_due(self) -> bool:
        """True once a minute."""
        due = time.monotonic() - self._saved_s >= SAVE_EVERY_S
        if due:
            self._saved_s = time.monotonic()
        return due

    def _interrupt(self, _number: int, _frame: FrameType | None) -> None:
        self.interrupted = True
        self._restore_handlers()

    def _restore_handlers(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())
