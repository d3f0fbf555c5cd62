import os

import pytest

from terret.embedding import DEFAULT_MODEL, embedder
from terret.errors import Unavailable

COFFEE = {
    "coffee": {
        "HouseBrew": "Orders coffee from HouseBrew",
        "Bean Bar": {"description": "Espresso drinks for collection", "aliases": ["BB"]},
        "Roastery": "Delivers filter coffee",
        "Kiosk": "Coffee and tea to go",
    },
    "rides": {"ZipCab": "Books a taxi", "Hoplo": "Shared rides by car"},
}
OFFICE = {
    "office": {
        "pdf": "Merge, split and read PDF files, and fill in their forms",
        "xlsx": "Build spreadsheets with tables, numbers and formulas",
        "pptx": "Make slide decks and presentations",
        "docx": "Write letters and memos as Word documents",
    }
}


def need_model():
    try:
        embedder(DEFAULT_MODEL)("hello")
    except Unavailable as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def teach(chooser, wanted, rounds=12, user="ann", query="A coffee", domain="coffee"):
    """Reward one skill alone. Gives the misses."""
    misses = 0
    for _ in range(rounds):
        choice = chooser.choose(user, query, domain)
        chooser.learn(choice, reward=choice.skill == wanted)
        misses += choice.skill != wanted
    return misses


def default(chooser, user="ann", query="A coffee"):
    return chooser.choose(user, query, "coffee").skill
