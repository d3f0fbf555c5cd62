"""Skills as other tools publish them. Each reader gives one domain's worth: {name: Skill}."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from terret.api.skills import MAX_TEXT_CHARS, Skill
from terret.errors import Invalid, TooLarge, explain

MAX_FILE_BYTES = 16 * 2**20
SKIPPED_FOLDERS = frozenset({".git", "node_modules", "__MACOSX"})
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)


class _Entry(NamedTuple):
    """A skill as a source gives it, before it is checked."""

    location: str
    name: object
    description: object
    aliases: object


def read_mcp_tools(listing: object) -> dict[str, Skill]:
    """Read the answer to `tools/list`: the SDK's object, its JSON, a list of tools, or a JSON file.

    A tool's title becomes an alias. For a listing in pages, pass the tools of all pages as one list.
    """
    source = "The tool list"
    if isinstance(listing, str | Path):
        source = str(listing)
        try:
            listing = json.loads(_read(Path(listing)))
        except (ValueError, RecursionError) as error:
            raise Invalid(f"{source} is not JSON: {error}.") from None
    listing = _as_json(listing)
    if isinstance(listing, Mapping):
        page = listing.get("result", listing)
        if isinstance(page, Mapping) and page.get("nextCursor"):
            raise Invalid(
                f"{source} is one page of several. Follow nextCursor, and pass all the tools as a list."
            )
        listing = page.get("tools") if isinstance(page, Mapping) else None
    if not isinstance(listing, list | tuple):
        raise Invalid(f"{source} should be the answer to MCP's tools/list, with a list called `tools`.")
    entries = [_read_tool(f"{source}, tool {number}", tool) for number, tool in enumerate(listing, 1)]
    return _validate(entries)


def read_skill_folder(folder: str | Path) -> dict[str, Skill]:
    """Read every SKILL.md in and under a folder. A skill with no `name` is called after its own folder."""
    if not Path(folder).is_dir():
        raise Invalid(f"The skills folder {folder} does not exist.")
    paths = _find_skill_files(Path(folder), set())
    if not paths:
        raise Invalid(f"There is no SKILL.md in or under {folder}.")
    return _validate([_read_skill_file(path) for path in paths])


def _find_skill_files(folder: Path, seen: set[Path]) -> list[Path]:
    """Find SKILL.md files, following links. What lies inside a skill is its material, not another skill."""
    if folder.resolve() in seen:
        return []
    seen.add(folder.resolve())
    entries = sorted(folder.iterdir())
    own = [path for path in entries if path.name.lower() == "skill.md" and path.is_file()]
    if own:
        return own
    subfolders = [path for path in entries if path.is_dir() and path.name not in SKIPPED_FOLDERS]
    return [path for subfolder in subfolders for path in _find_skill_files(subfolder, seen)]


def _read_tool(location: str, given: object) -> _Entry:
    tool = _as_json(given)
    if not isinstance(tool, Mapping):
        raise Invalid(f"{location} should be an object with a name.")
    title = tool.get("title")
    annotations = tool.get("annotations")
    if not title and isinstance(annotations, Mapping):
        title = annotations.get("title")
    return _Entry(location, tool.get("name"), tool.get("description") or "", [title] if title else [])


def _read_skill_file(path: Path) -> _Entry:
    fields = _read_front_matter(path)
    if not fields.get("description"):
        raise Invalid(f"{path} has no description between its lines of ---.")
    aliases = fields.get("aliases") or []
    if isinstance(aliases, str):
        aliases = [alias.strip() for alias in aliases.split(",") if alias.strip()]
    name = fields.get("name") or path.resolve().parent.name
    return _Entry(str(path), name, fields["description"], aliases)


def _read_front_matter(path: Path) -> dict[str, Any]:
    """A file's front matter, with its keys in lower case."""
    from ruamel.yaml import YAML  # slow to import, and only folders need it
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    try:
        text = _read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    match = _FRONT_MATTER.match(re.sub(r"\r\n?", "\n", text))
    if not match:
        raise Invalid(f"{path} should begin with its name and description between two lines of ---.")
    try:
        # The base loader keeps every value as text, so a skill may be called `no` or `2048`.
        fields = YAML(typ="base").load("\n" + match[1].replace("\N{NO-BREAK SPACE}", " "))
    except MarkedYAMLError as error:
        cause = f"line {error.problem_mark.line + 1}, is not valid YAML: {error.problem}"
        raise Invalid(f"{path}, {cause}. A value that holds ': ' needs quotes.") from None
    except (YAMLError, RecursionError) as error:
        raise Invalid(f"{path} is not valid YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(fields, dict):
        return {}
    return {str(key).lower(): value for key, value in fields.items()}


def _validate(entries: Iterable[_Entry]) -> dict[str, Skill]:
    skills: dict[str, Skill] = {}
    for entry in entries:
        name = entry.name.strip() if isinstance(entry.name, str) else ""
        if not name:
            raise Invalid(f"{entry.location} has no name.")
        if name in skills:
            raise Invalid(f"{entry.location} is the second skill called {name!r}.")
        description = entry.description
        if isinstance(description, str):
            description = " ".join(description.split())[:MAX_TEXT_CHARS]
        try:
            skills[name] = Skill.model_validate({"description": description, "aliases": entry.aliases})
        except ValidationError as error:
            raise Invalid(f"{entry.location}: {explain(error)}.") from None
    return skills


def _as_json(given: Any) -> Any:
    """An object of the MCP SDK as its JSON, and anything else as it is."""
    return given.model_dump(by_alias=True) if hasattr(given, "model_dump") else given


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise Invalid(f"{str(path)[:200]} cannot be read: {error.strerror}.") from None
