"""A saved `Chooser` for each estimator, with habits, a pin, learned routes and an erased user."""

import json
import lzma
import zlib

import numpy as np

from terret.skills import Chooser
from tests.released.story import SKILLS

ESTIMATORS = ("bayes", "frequency", "linucb")
QUERIES = ("Espresso drinks for me", "Books a taxi home")
FAVOURITES = {"ann": ("Bean Bar", "ZipCab"), "bo": ("HouseBrew", "PedalGo"), "eve": ("Bean Bar", "PedalGo")}


def embed(text):
    """Hashed words, which need no model."""
    vector = np.zeros(64, dtype=np.float32)
    for word in text.lower().split():
        vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vector / np.linalg.norm(vector)


def answers(chooser):
    choices = [chooser.choose(user, query) for user in ("ann", "bo") for query in QUERIES]
    return {
        "choices": [[choice.domain, choice.skill, choice.reason, choice.pinned] for choice in choices],
        "odds": [
            {odds.skill: [odds.probability, odds.tries, odds.rewards] for odds in choice.odds}
            for choice in choices
        ],
        "habits": {user: len(chooser.habits(user)) for user in FAVOURITES},
    }


def record(target):
    recorded = {}
    for estimator in ESTIMATORS:
        chooser = Chooser(SKILLS, estimator=estimator, embedding=embed, seed=1)
        for user, favourites in FAVOURITES.items():
            for query in QUERIES * 8:
                choice = chooser.choose(user, query)
                chooser.learn(choice, reward=float(choice.skill in favourites))
        chooser.pin("bo", "rides", "ZipCab")
        chooser.erase("eve")
        saved = target / f"chooser-{estimator}"
        chooser.save(saved)
        recorded[estimator] = answers(Chooser.load(saved, embedding=embed))
        saved.with_suffix(".xz").write_bytes(lzma.compress(saved.read_bytes()))
        saved.unlink()
    (target / "chooser.json").write_text(json.dumps(recorded) + "\n")
