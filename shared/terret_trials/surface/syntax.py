"""Whether an edit breaks Python, a Jinja template or a format string. The old text tells which it is."""

import re
import warnings
from pathlib import PurePosixPath
from string import Formatter

JINJA_SUFFIXES = (".j2", ".jinja", ".jinja2")
JINJA_EXTENSIONS = ("jinja2.ext.do", "jinja2.ext.i18n", "jinja2.ext.loopcontrols")
HANDLEBARS = re.compile(r"\{\{~?[#/^>!&{]")
FIELD = re.compile(r"([^\W\d]\w*)(?:\.\w+|\[\w+\])*")
# Braces after these are a shell's variable, LaTeX, a URL's path or quoted code.
NO_FIELD_AFTER = re.compile(r"(?:[$/^_]|(?<!`)`|\\[A-Za-z]{2,20})\Z")
DOUBLE_THEM = "Write {{ and }} for braces that are only text"


def python_fault(old: str, new: str) -> str | None:
    """Why `new` does not compile, where `old` did. Neither is run."""
    return None if _compile_error(old) else _compile_error(new)


def template_fault(path: str, old: str, new: str, *, same_fields: bool) -> str | None:
    """Why `new` cannot be filled in as `old` could. With `same_fields`, no code will fill in a new field."""
    has_blocks = "{%" in old or PurePosixPath(path).suffix.lower() in JINJA_SUFFIXES
    fields = set() if has_blocks else _format_fields(old)
    if fields:
        return _format_fault(new, fields if same_fields else None)
    # Handlebars and Mustache write a variable as Jinja does.
    is_jinja = has_blocks or ("{{" in old and not HANDLEBARS.search(new))
    return _jinja_error(new) if is_jinja and not _jinja_error(old) else None


def _compile_error(source: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source.removeprefix("\ufeff"), "harness", "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"is no longer valid Python: line {error.lineno or 1}: {error.msg}"
    except (ValueError, RecursionError, MemoryError):
        return "is no longer valid Python: it has a NUL or is nested too deeply"
    return None


def _jinja_error(source: str) -> str | None:
    from jinja2 import Environment, TemplateSyntaxError

    try:
        Environment(extensions=JINJA_EXTENSIONS, autoescape=True).parse(source)
    except TemplateSyntaxError as error:
        return f"is no longer a valid Jinja template: line {error.lineno}: {str(error.message).rstrip('.')}"
    except (ValueError, RecursionError):
        return "is no longer a valid Jinja template: an expression is too large"
    return None


def _format_fields(text: str) -> set[str]:
    """The names that `str.format` would fill in, or none where the text is not meant for it."""
    if _format_fault(text, None):
        return set()
    fields = [(before, FIELD.match(field)) for before, field, _, _ in Formatter().parse(text) if field]
    if all(NO_FIELD_AFTER.search(before[-24:]) for before, _ in fields):
        return set()
    return {field[1] for _, field in fields if field}


def _format_fault(text: str, known: set[str] | None) -> str | None:
    try:
        fields = [(field, spec) for _, field, spec, _ in Formatter().parse(text) if field is not None]
    except ValueError:
        return f"is a format string, and has a brace that is not paired. {DOUBLE_THEM}"
    for field, spec in fields:
        name = FIELD.fullmatch(field)
        if name is None or " " in (spec or ""):
            return f"is a format string, and has braces around what is no placeholder. {DOUBLE_THEM}"
        if known is not None and name[1] not in known:
            return f"is a format string, and nothing fills in the new {{{name[1][:40]}}}. {DOUBLE_THEM}"
    return None
