"""Offers a preference that many users share for the main prompt. It claims only to do no harm."""

import re

from terret.api.proposer import Edit, Replace, SharedPreference
from terret_proposer.strategies.brief import Brief
from terret_proposer.strategies.pruning import is_prose
from terret_trials.surface.rules import EditTarget

MAIN_PROMPT = re.compile(r"system|agents|prompt|instruction", re.IGNORECASE)


async def propose(brief: Brief) -> list[Edit]:
    """An edit for each shared preference that the main prompt lacks."""
    prompt = _main_prompt(brief)
    if prompt is None:
        return []
    # An aspect is told again when another value takes the lead, so the latest stands.
    latest = {(preference.aspect, preference.task): preference for preference in brief.preferences}
    lacking = [preference for preference in latest.values() if sentence(preference) not in prompt.value]
    return [_edit(prompt, preference, brief) for preference in lacking]


def _main_prompt(brief: Brief) -> EditTarget | None:
    """The longest text that is named like a prompt, or else the longest file of prose."""
    prose = [target for target in brief.spots if is_prose(target)]
    named = [target for target in prose if MAIN_PROMPT.search(target.name)]
    whole_files = [target for target in prose if not target.key]
    return max(named or whole_files, key=lambda target: len(target.value), default=None)


def _edit(prompt: EditTarget, preference: SharedPreference, brief: Brief) -> Edit:
    rivals = (
        other
        for other in brief.preferences
        if (other.aspect, other.task) == (preference.aspect, preference.task)
    )
    old = next((text for text in map(sentence, rivals) if text in prompt.value), "")
    gap = " " if prompt.key and not old else ""
    return Edit(
        changes=(Replace(file=prompt.file, key=prompt.key, old=old, new=gap + sentence(preference)),),
        summary=f"Follow a preference that {preference.users:,} users share: {sentence(preference)}",
        mechanism="What many users have asked for other by other becomes the default.",
        prediction=f"Fewer corrections of {preference.aspect}, and answers as correct as before.",
        claim="no-worse",
    )


def sentence(preference: SharedPreference) -> str:
    """A preference as a prompt states it."""
    task = f"For {preference.task.replace('_', ' ')} tasks: " if preference.task else ""
    return task + preference.instruction
