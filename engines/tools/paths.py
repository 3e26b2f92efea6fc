"""Short names for the files of a conversation."""

_FEWEST_PARTS, _MOST_PARTS = 2, 8


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


class PathNames:
    def __init__(self) -> None:
        self._owners: dict[str, str | None] = {}  # by the end of a path; None where several paths have it
        self._ends: dict[str, list[str]] = {}

    def add(self, path: str) -> None:
        if path in self._ends:
            return
        parts = path.replace("\\", "/").rsplit("/", _MOST_PARTS)
        self._ends[path] = ["/".join(parts[-depth:]) for depth in range(_FEWEST_PARTS, len(parts) + 1)]
        for end in self._ends[path]:
            self._owners[end] = None if end in self._owners else path

    def short(self, path: str) -> str:
        """The file and its folder, with as many more folders as tell it from the others so far."""
        return next((end for end in self._ends.get(path, ()) if self._owners[end] == path), path)
