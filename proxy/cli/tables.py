"""Tables and counts for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: bool = False) -> None:
    """With `numeric`, all columns but the first are aligned right. Cells are text, never markup."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="right" if numeric and position else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def print_section(headings: Sequence[str], rows: Iterable[Sequence[str]], most: int = 10) -> None:
    """A table of figures after a blank line, if it has any rows."""
    if every := list(rows):
        print()
        print_table(headings, every[:most], numeric=True)
        if len(every) > most:
            print(f"and {len(every) - most:,} more in --json")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
