"""Shows how far long work has come: a bar on a terminal, and a line now and then in a log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

LOG_LINES = 20
Item = TypeVar("Item")


class Tracker:
    """Reports progress on standard error."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, highlight=False)

    def say(self, line: str) -> None:
        """Prints one line as it is."""
        self._console.print(line, markup=False, emoji=False, soft_wrap=True)

    @contextmanager
    def counting(self, what: str, total: int) -> Iterator[Callable[[int, str], None]]:
        """Shows a bar, and yields a function that takes the number done and a note."""
        columns = *Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[note]}")
        with Progress(*columns, console=self._console, disable=not self._console.is_terminal) as bar:
            task = bar.add_task(what, total=total, note="")

            def report(done: int, note: str) -> None:
                bar.update(task, completed=done, note=note)
                if bar.disable and (done % max(1, total // LOG_LINES) == 0 or done == total):
                    self.say(f"{what}: {done}/{total} {note}")

            yield report

    def each(self, items: Sequence[Item], what: str) -> Iterator[Item]:
        """Yields the items, and counts them on a bar."""
        with self.counting(what, len(items)) as report:
            for done, item in enumerate(items, start=1):
                yield item
                report(done, "")
