"""A progress bar on standard error, for work that other processes do."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_REDRAW_SECONDS = 0.1
_LAYOUT = "{desc} {percentage:3.0f}% {bar} {remaining}"


@contextmanager
def progress_bar(description: str, total: float, done: Callable[[], float], *, shown: bool) -> Iterator[None]:
    """`done` is asked each time the bar is drawn, and counts from what it says now."""
    if not shown:
        yield
        return
    from tqdm import tqdm

    start, ended = done(), threading.Event()

    def draw() -> None:
        with tqdm(desc=description, total=total, leave=False, bar_format=_LAYOUT, ncols=60, nrows=20) as bar:
            while not ended.wait(_REDRAW_SECONDS):
                bar.update(min(done() - start, total) - bar.n)

    (drawing := threading.Thread(target=draw)).start()
    try:
        yield
    finally:
        ended.set()
        drawing.join()
