"""A progress bar on standard error, for work that other processes do."""

from collections.abc import Callable, Iterable

from rich.console import Console, RenderableType
from rich.progress import Progress


class ProgressBar(Progress):
    def __init__(self, description: str, total: float, done: Callable[[], float], *, shown: bool) -> None:
        """`done` is asked each time the bar is drawn, and counts from what it says now."""
        self._done, self._start = done, done()
        super().__init__(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=not shown)
        self.add_task(description, total=total)

    def get_renderables(self) -> Iterable[RenderableType]:
        for task in self.task_ids:
            self.update(task, completed=self._done() - self._start)
        return super().get_renderables()
