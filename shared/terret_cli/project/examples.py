"""The example projects that ship with Terret."""

import shutil
from pathlib import Path

from terret.errors import Invalid

EXAMPLES = Path(__file__).parents[1] / "examples"
EXAMPLE_NAMES = sorted(file.parent.name for file in EXAMPLES.glob("*/terret.toml"))


def write_example(example: str, folder: Path) -> list[str]:
    """Copy an example into a folder, replacing nothing. Gives the names at its top."""
    if example not in EXAMPLE_NAMES:
        raise Invalid(f"There is no example {example!r}. Choose one of {', '.join(EXAMPLE_NAMES)}.")
    source = EXAMPLES / example
    names = sorted(path.name for path in source.iterdir() if path.name != "__pycache__")
    taken = [name for name in names if (folder / name).exists()]
    if taken:
        raise Invalid(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    shutil.copytree(
        source,
        folder,
        ignore=shutil.ignore_patterns("__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    heldout = next(name for name in names if name.startswith("heldout."))
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write(f"\n# Secrets, and the cases that no author may see.\n.terret/\n{heldout}\n")
    return names
