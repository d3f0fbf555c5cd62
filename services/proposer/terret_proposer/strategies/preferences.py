"""Offers a preference that many users share for the main prompt. It claims only to do no harm."""

import re

from terret.api.proposer import Edit, Replace, SharedPreference
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.pruning import is_prose
from terret_trials.surface.rules import EditTarget

MAIN_PROMPT = re.compile(r"system|agents|prompt|instruction", re.IGNORECASE)


async def propose(brief: Brief) -> list[Edit]:
    homes = [
        spot for spot in brief.spots if is_prose(spot) and (not spot.key or MAIN_PROMPT.search(spot.name))
    ]
    home = max(homes, key=lambda spot: (bool(MAIN_PROMPT.search(spot.name)), len(spot.value)), default=None)
    if home is None:
        return []
    # An aspect is told again when another value takes the lead, so the latest stands.
    winners = {(preference.aspect, preference.task): preference for preference in brief.preferences}
    return [_edit(home, one, brief) for one in winners.values() if sentence(one) not in home.value]


def _edit(home: EditTarget, preference: SharedPreference, brief: Brief) -> Edit:
    rivals = (
        one for one in brief.preferences if (one.aspect, one.task) == (preference.aspect, preference.task)
    )
    old = next((text for text in map(sentence, rivals) if text in home.value), "")
    gap = " " if home.key and not old else ""
    return Edit(
        changes=(Replace(file=home.file, key=home.key, old=old, new=gap + sentence(preference)),),
        summary=f"Follow a preference that {preference.users:,} users share: {sentence(preference)}",
        mechanism="What many users have asked for one by one becomes the default.",
        prediction=f"Fewer corrections of {preference.aspect}, and answers as correct as before.",
        claim="no-worse",
    )


def sentence(preference: SharedPreference) -> str:
    task = f"For {preference.task.replace('_', ' ')} tasks: " if preference.task else ""
    return task + preference.instruction
