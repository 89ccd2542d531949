"""Progress on standard error: bars in a terminal or a notebook, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

REDRAW_SECONDS = 0.5


class Bars:
    def __init__(self, is_shown: bool) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not is_shown)
        self._is_in_notebook = is_shown and self._console.is_jupyter
        if not (self._console.is_terminal or self._console.is_jupyter):
            self._console.width = 200  # a file or a pipe should get whole rows
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TaskProgressColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[status]}", markup=False),
            console=self._console,
            refresh_per_second=1 / REDRAW_SECONDS,
            disable=not is_shown or self._is_in_notebook,  # Rich's own animation would need ipywidgets there
        )
        self._cell: Any = None
        self._drawn_at = 0.0
        self._said: set[str] = set()

    @contextmanager
    def shown(self) -> Iterator[None]:
        if not self._progress.disable:
            self._progress.start()
        try:
            yield
        finally:
            if self._is_in_notebook:
                self._draw_in_notebook()
            elif not self._progress.disable:
                self._progress.stop()

    def add(self, name: str, total: int) -> TaskID:
        return self._progress.add_task(name, total=total, status="")

    def update(self, task: TaskID, done: int, status: str, log_line: str = "") -> None:
        """A log cannot show a bar, so it gets `log_line` whenever the status changes."""
        is_log = not (self._console.is_terminal or self._is_in_notebook)
        if is_log and log_line and status != self._progress.tasks[task].fields["status"]:
            self.note(log_line)
        self._progress.update(task, completed=done, status=status)
        if self._is_in_notebook and time.monotonic() > self._drawn_at + REDRAW_SECONDS:
            self._draw_in_notebook()

    def note(self, text: str) -> None:
        if not self._console.quiet:
            self._console.print(text, soft_wrap=True)

    def note_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.note(text)

    def _draw_in_notebook(self) -> None:
        from IPython.display import display

        table = self._progress.make_tasks_table(self._progress.tasks)
        if self._cell is None:
            self._cell = display(table, display_id=True)
        else:
            self._cell.update(table)
        self._drawn_at = time.monotonic()
