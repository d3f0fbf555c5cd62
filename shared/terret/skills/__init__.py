"""Skill choice: descriptions and the user's habit pick the default, and a named skill overrides it.

`chooser` is the entry point. `reading` finds what a request says, with `names`, `stance` and `routing`.
`selection` picks within a domain, and `matching` says how far descriptions should decide that.
`habit`, `bayes` and `baselines` estimate what a user wants, `learning` updates them, and `memory` holds them.
"""

from terret.api.skills import Odds, Skill, Summary
from terret.skills.choice import Choice
from terret.skills.chooser import Chooser
from terret.skills.reading import ChatModel
from terret.skills.sources import read_mcp_tools, read_skill_folder

__all__ = [
    "ChatModel",
    "Choice",
    "Chooser",
    "Odds",
    "Skill",
    "Summary",
    "read_mcp_tools",
    "read_skill_folder",
]
