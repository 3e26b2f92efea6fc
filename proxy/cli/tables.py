"""Tables and counts for the terminal."""

from collections.abc import Iterable, Sequence

import click
from tabulate import tabulate


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: bool = False) -> None:
    """With `numeric`, all columns but the first are aligned right."""
    aligned = ["right" if numeric and position else "left" for position in range(len(headings))]
    lines = tabulate([headings, *rows], tablefmt="plain", disable_numparse=True, colalign=aligned).splitlines()
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def print_section(headings: Sequence[str], rows: Iterable[Sequence[str]], most: int = 10) -> None:
    """A table of figures after a blank line, if it has any rows."""
    if every := list(rows):
        print()
        print_table(headings, every[:most], numeric=True)
        if len(every) > most:
            print(f"and {len(every) - most:,} more in --json")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
