"""The `terret` command as Markdown, from the same texts as `--help`."""

from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from typer.core import TyperArgument, TyperGroup
from typer.main import get_command

from docs.generator.markdown import table
from terret_cli.main import PANELS, build


def describe_commands() -> str:
    """An index of the commands, and then a section for each, under the headings of `terret --help`."""
    index = []
    sections = []
    for panel in PANELS:
        commands = dict(_commands_in(panel))
        links = (f"[{name}](#terret-{name.replace(' ', '-')})" for name in commands)
        index.append((panel, ", ".join(links)))
        sections.append(f"## {panel}")
        sections += [_describe(name, command) for name, command in commands.items()]
    return "\n\n".join([table(("For", "Commands"), index), *sections])


def _commands_in(panel: str) -> Iterator[tuple[str, Any]]:
    root: Any = get_command(build())
    for name, command in root.commands.items():
        if command.rich_help_panel != panel:
            continue
        if isinstance(command, TyperGroup):
            yield from ((f"{name} {child_name}", child) for child_name, child in command.commands.items())
        else:
            yield name, command


def _describe(name: str, command: Any) -> str:
    parameters = [parameter for parameter in command.params if not _is_common(parameter)]
    arguments = [_label(parameter) for parameter in parameters if isinstance(parameter, TyperArgument)]
    usage = " ".join(["terret", name, *arguments])
    parts = [f"### terret {name}", f"`{usage}`: {command.help}" if arguments else command.help]
    if parameters:
        rows = [(f"`{_label(each)}`", _default(each), _meaning(each)) for each in parameters]
        parts.append(table(("Takes", "Default", "Meaning"), rows))
    return "\n\n".join(parts)


def _is_common(parameter: Any) -> bool:
    """Whether the top of the page describes it, for all commands."""
    return "--json" in parameter.opts or parameter.envvar == "TERRET_AGENT"


def _label(parameter: Any) -> str:
    placeholder = parameter.metavar or parameter.name.upper().strip("_")
    if isinstance(parameter, TyperArgument):
        return placeholder if parameter.required else f"[{placeholder.strip('[]')}]"
    spellings = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return spellings
    return f"{spellings} {placeholder}{'...' if parameter.multiple else ''}"


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if parameter.default is False or parameter.default in (None, "", (), []):
        return ""
    return f"`{parameter.default}`"


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if choices := _choices(parameter.type_descriptor.annotation):
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if parameter.envvar:
        sentences.append(f"Also read from `{parameter.envvar}`.")
    return " ".join(sentences)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in _choices(inner)]
