"""Applies the findings about an entry to the governance state."""

from dataclasses import replace

from terret.events import Event, gate
from terret.ledger.entry import Leaf
from terret_ledger.domain.decide.changes import change_ids_in
from terret_ledger.domain.events import BreachFound, ChangeOpened, EntryApplied, EntryChecked, GapFound
from terret_ledger.domain.evolve import releases, reviews
from terret_ledger.domain.evolve.steps import record_steps
from terret_ledger.domain.records import BodyErased, EpochStarted
from terret_ledger.domain.state import Breach, Change, FeedProgress, GovernanceState, VersionLabel


def evolve(state: GovernanceState, event: Event) -> GovernanceState:
    """The state after one finding."""
    match event:
        case GapFound():
            return _add_gap(state, event)
        case ChangeOpened():
            return _add_change(state, event.change)
        case BreachFound():
            return _add_breach(state, event.breach)
        case EntryApplied():
            return record_steps(state, _count_entry(_apply_entry(state, event), event), event)
        case EntryChecked():
            return record_steps(state, _count_entry(state, event), event)
        case _:
            return state


def _add_gap(state: GovernanceState, event: GapFound) -> GovernanceState:
    feed = state.feed(event.source)
    feeds = {**state.feeds, event.source: replace(feed, gaps=[*feed.gaps, event.gap])}
    return replace(state, feeds=feeds, breaches=[*state.breaches, event.gap.breach])


def _add_change(state: GovernanceState, change: Change) -> GovernanceState:
    keys = [*(state.keys_by_id.get(change.id) or ()), change.key]
    return replace(state.with_changes(change), keys_by_id=state.keys_by_id.insert(change.id, keys))


def _add_breach(state: GovernanceState, breach: Breach) -> GovernanceState:
    named = state.changes_with_id(breach.change or "")
    flagged = [change.flagged("breach") for change in named if change.agent == breach.agent]
    return replace(state.with_changes(*flagged), breaches=[*state.breaches, breach])


def _apply_entry(state: GovernanceState, applied: EntryApplied) -> GovernanceState:
    leaf = applied.entry.leaf
    match applied.entry.event:
        case BodyErased() as record:
            erasures = state.erasures.insert(record.entry, leaf.index)
            return replace(state, erasures=erasures, erased_events=state.erased_events | {record.event})
        case EpochStarted() as record:
            epochs = {**state.epochs, leaf.index: record}
            erased_events = state.erased_events | set(record.erased)
            return replace(state, epochs=epochs, epoch_started_at=leaf.time, erased_events=erased_events)
        case Event(owner="gate") as event:
            state = reviews.apply_event(state, leaf, event)
            state = releases.apply_event(state, leaf, event)
            return _store_version(state, leaf, event) if applied.stores_version else state
        case _:
            return state


def _store_version(state: GovernanceState, leaf: Leaf, event: Event) -> GovernanceState:
    agent = state.agents[event.agent]
    digest = vars(event)["digest"]
    for change in state.find_requests(agent.name, change_ids_in(event)[:1]):
        agent = agent.labelled(digest, VersionLabel(None, leaf.time, change.summary, change.id))
    indexes = [*(agent.versions.get(digest) or ()), leaf.index]
    return state.with_agent(replace(agent, versions=agent.versions.insert(digest, indexes)))


def _count_entry(state: GovernanceState, checked: EntryChecked) -> GovernanceState:
    """Note that an entry is in the log, whether or not it took effect."""
    leaf = checked.entry.leaf
    if leaf.source == "gate":  # or the proposer could add to a change's history by naming its id
        state = _add_to_histories(state, checked)
    if leaf.sequence:
        state = _advance_feed(state, leaf.source, leaf.sequence)
    return replace(state, tally=state.tally + 1, last_index=leaf.index)


def _add_to_histories(state: GovernanceState, checked: EntryChecked) -> GovernanceState:
    entry = checked.entry
    has_diff = isinstance(entry.event, gate.ProposalReceived | gate.ProposalRebased | gate.EmergencyRequested)
    updated = []
    for id in checked.change_ids:
        for change in state.changes_with_id(id):
            if change.agent == entry.leaf.agent:
                diff_entry = entry.leaf.index if has_diff else change.diff_entry
                cited = replace(change, entries=[*change.entries, entry.leaf.index], diff_entry=diff_entry)
                updated.append(cited.flagged("erased") if entry.erased else cited)
    return state.with_changes(*updated)


def _advance_feed(state: GovernanceState, source: str, sequence: int) -> GovernanceState:
    """Note one more event of a feed. A gap that it closes is a breach no longer."""
    feed = state.feed(source)
    breaches = state.breaches
    open_gaps = []
    for gap in feed.gaps:
        if not gap.lacks(sequence):
            open_gaps.append(gap)
        elif len(gap.filled) + 1 < len(gap.sequences):
            open_gaps.append(replace(gap, filled=gap.filled | {sequence}))
        else:
            breaches = [breach for breach in breaches if breach != gap.breach]
    feeds = {**state.feeds, source: FeedProgress(max(feed.highest, sequence), open_gaps)}
    return replace(state, feeds=feeds, breaches=breaches)
