"""Names of tasks and settings."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+[+#]*")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})")
_SAME_IN_BOTH = frozenset({"news", "series", "species", "ios", "aws", "devops"})


def singular(word: str) -> str:
    """A rough singular of an English word. It need only be the same for `movie` as for `movies`."""
    if word[-1:] != "s" or len(word) < 3 or word in _SAME_IN_BOTH or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("yses"):
        return word[:-2] + "is"
    if word.endswith(("sses", "shes", "tches", "rches", "nches", "eeches", "xes", "zzes", "tuses")):
        return word[:-3] if word.endswith("zzes") else word[:-2]
    if word.endswith("ies") and len(word) > 4 and word not in ("movies", "cookies", "selfies"):
        return word[:-3] + "y"
    return word.removesuffix("s")


@lru_cache(maxsize=4096)
def normalize_name(name: str | None) -> str | None:
    """One spelling for a task or a setting: "Status Reports" and "status_report" give "status report"."""
    if name is None:
        return None
    plain = _HUMP.sub(" ", unicodedata.normalize("NFKC", name)).casefold().replace("e-mail", "email")
    return " ".join(map(singular, _WORD.findall(plain))) or None
