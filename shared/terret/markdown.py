"""Users' text in Markdown."""


def code_span(text: str, limit: int = 120) -> str:
    """The text's start as a code span, in which it cannot become a link, a mention or HTML."""
    shown = "".join(char if char.isprintable() else " " for char in text[:limit])
    shown += "…" if len(text) > limit else ""
    return "`" + (shown.translate(str.maketrans("`|", "'¦")) or " ") + "`"
