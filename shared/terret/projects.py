"""Finding the project that a command or an agent runs in."""

from pathlib import Path

FILE = "terret.toml"


def enclosing(start: Path) -> Path | None:
    """The nearest folder, at or above `start`, that is a project."""
    for folder in (start, *start.parents):
        if (folder / FILE).is_file():
            return folder
    return None
