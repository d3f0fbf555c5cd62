"""Keeps each state that a change has been in, with who brought it about, when and why."""

from dataclasses import replace

from terret.events.gate import ChangeDeclined
from terret_ledger.domain.events import EntryChecked
from terret_ledger.domain.evolve.releases import effective_time
from terret_ledger.domain.people import people_in
from terret_ledger.domain.state import Change, GovernanceEntry, GovernanceState, Step


def record_steps(before: GovernanceState, after: GovernanceState, checked: EntryChecked) -> GovernanceState:
    """The state after an entry, with a step added to each change that the entry opened or moved."""
    entry = checked.entry
    agent = before.agents.get(entry.leaf.agent or "")
    keys = {change.key for id in checked.change_ids for change in after.changes_with_id(id)}
    if agent:
        keys.update(agent.open_emergencies, agent.canary_changes)  # these can end without being named
    moved = []
    for key in keys:
        old = before.changes[key]
        new = after.changes[key]
        # A canary that is declined was rolled back by the entry before. This one says why.
        is_declined = isinstance(entry.event, ChangeDeclined) and new.state == "rolled back"
        if not new.steps or is_declined or (old.state, old.reason) != (new.state, new.reason):
            replaces = agent.controls if agent and new.kind == "controls" else None
            moved.append(replace(_with_step(after, new, entry), replaces=replaces))
    return after.with_changes(*moved)


def _with_step(state: GovernanceState, change: Change, entry: GovernanceEntry) -> Change:
    leaf = entry.leaf
    time = effective_time(state, leaf, entry.event) if entry.event else leaf.time
    if change.state == "voided":  # the entry's people and reason concern another change
        step = Step(leaf.index, time, change.state, [], "")
    else:
        step = Step(
            leaf.index, time, change.state, people_in(entry.event), getattr(entry.event, "reason", "")
        )
    entries = change.entries if leaf.index in change.entries else [*change.entries, leaf.index]
    return replace(change, steps=[*change.steps, step], entries=entries)
