"""What a message is when it says nothing of style."""

from terret_preferences.interpretation.english.frames import Part
from terret_preferences.interpretation.result import Kind


def kind_of(parts: list[Part], tags: set[str]) -> Kind:
    moods = {part.clause.mood for part in parts}
    if "wrong" in tags or _contradicts(parts):
        return "fact"
    if "once" in tags and "asks" in moods and any(part.time == "once" for part in parts):
        return "one_off"
    if "upset" in tags or {"why", "always"} <= tags:
        return "frustration"
    if "question" in moods or any(p.clause.mood == "asks" and "taste" not in p.clause.tags for p in parts):
        return "request"
    if any("praise" in part.clause.tags and part.clause.mood != "aside" for part in parts):
        return "frustration" if "not" in tags and len(parts) == 1 else "praise"
    return "request" if parts and parts[0].clause.terms[0].tags & {"verb", "orders"} else "nothing"


def _contradicts(parts: list[Part]) -> bool:
    """As in "no, it's the 14th", "Berlin, not Bonn", "it should be 312"."""
    if not parts:
        return False
    opening = parts[0].clause.terms[0].text
    states = any(part.clause.mood in ("aside", "describes") for part in parts)
    figure = any(term.text[0].isdigit() for term in parts[0].clause.terms)
    if (
        (states or figure)
        and opening in ("no", "nope", "actually")
        and not any("praise" in p.clause.tags for p in parts)
    ):
        return True
    for at, part in enumerate(parts):
        own = part.clause.terms
        if (
            at
            and own[0].text == "not"
            and len(own) > 1
            and not own[-1].tags
            and parts[at - 1].clause.mood != "asks"
        ):
            return True
        if "modal" in part.clause.tags and any(term.text[0].isdigit() for term in own[-2:]):
            return True
    return False
