"""Shows a run's progress on stderr: a bar on a terminal, and an occasional line in a log."""

import sys
import time

lazy from rich import progress
lazy from rich.console import Console

from promptward.terminal import one_line
from promptward_cli import output
from promptward_evals import Progress

_SECONDS_BETWEEN_LINES = 10


def terminal_progress() -> Progress:
    return _Bar() if sys.stderr.isatty() else _Lines()


class _Lines(Progress):
    def note(self, message: str) -> None:
        output.note(message)

    def begin(self, title: str, samples: int) -> None:
        self._title, self._samples, self._done, self._said = title, samples, 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1
        if time.monotonic() - self._said > _SECONDS_BETWEEN_LINES:
            self._said = time.monotonic()
            self.note(f"{self._title}: {self._done:,} of {self._samples:,}")


class _Bar(_Lines):
    def begin(self, title: str, samples: int) -> None:
        label = progress.TextColumn("{task.description}", markup=False)
        columns = label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
        self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task(one_line(title), total=samples)
        self._bar.start()

    def advance(self) -> None:
        self._bar.advance(self._task)

    def end(self) -> None:
        self._bar.stop()
