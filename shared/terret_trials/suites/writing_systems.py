"""What differs between writing systems and keyboards, and not in meaning."""

import re
import unicodedata

UNSPACED = (
    "\u0e00-\u0fff"  # Thai, Lao, Tibetan
    "\u1000-\u109f"  # Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"  # Japanese
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Chinese characters
)
"""The scripts that put no spaces between words, as ranges for a regular expression's character class."""

TYPOGRAPHY = str.maketrans(
    {
        **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},  # full-width forms
        "\uff0c": ", ",  # unlike ",", it never groups digits
        **dict.fromkeys("\u2018\u2019\u201a\u02bc", "'"),
        **dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"'),
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
        **dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000", " "),
        **dict.fromkeys("\u00ad\u200b\u2060\ufeff", ""),
        "\u2026": "...",
        "\u2044": "/",
        "\u066a": "%",  # Arabic
        "\u066b": ".",
        "\u066c": ",",
    }
)
OTHER_DIGIT = re.compile(r"[^\D0-9]")
# Before a digit and after no letter, an em dash is a minus sign or a range. Elsewhere it parts words.
EM_DASH_AS_HYPHEN = re.compile(r"(?<![^\W\d])\u2014(?=\d)")


def plain_typography(text: str) -> str:
    """The text with ASCII's quotes, dashes, spaces and digits."""
    text = unicodedata.normalize("NFC", text).translate(TYPOGRAPHY)
    text = OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    return EM_DASH_AS_HYPHEN.sub("-", text).replace("\u2014", " - ")
