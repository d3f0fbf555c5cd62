"""Decides whether a governance entry takes effect, and which breaches it shows."""

from collections.abc import Iterable

from terret import harness
from terret.events import Event, gate
from terret.events.operations import MessageDiscarded
from terret_ledger.domain.commands import CheckEntry
from terret_ledger.domain.decide.changes import change_ids_in, change_opened_by
from terret_ledger.domain.decide.release_checks import find_fault
from terret_ledger.domain.events import BreachFound, ChangeOpened, EntryApplied, EntryIgnored, GapFound
from terret_ledger.domain.records import EpochStarted
from terret_ledger.domain.state import Agent, Breach, Change, Gap, GovernanceState

WRONG_DIGEST = "The files of a version do not have its digest."
REGISTERED_AGAIN = "The agent was registered again. Only its first registration has effect."


def decide(state: GovernanceState, command: CheckEntry) -> list[Event]:
    """The findings about one entry. They end with `EntryApplied` or `EntryIgnored`, and never raise."""
    leaf = command.entry.leaf
    if leaf.sequence and state.feed(leaf.source).has(leaf.sequence):
        return _ignore(command, f"Event {leaf.sequence} from the {leaf.source} was recorded again.")
    return [*_check_for_gap(state, command), *_check_body(state, command)]


def _check_for_gap(state: GovernanceState, command: CheckEntry) -> list[Event]:
    leaf = command.entry.leaf
    skipped = range(state.feed(leaf.source).highest + 1, leaf.sequence or 0)
    if not skipped:
        return []
    what = f"Events {skipped[0]} to {skipped[-1]} from the {leaf.source} are parked or lost."
    gap = Gap(skipped, Breach(leaf.index, leaf.time, None, None, what))
    return [GapFound(**command.stamp, source=leaf.source, gap=gap)]


def _check_body(state: GovernanceState, command: CheckEntry) -> list[Event]:
    match command.entry.event:
        case EpochStarted(lost=(first, last)):
            what = f"Entries {first} to {last} were signed for and then lost. A new epoch began."
            return [_breach(command, what), _applied(command)]
        case MessageDiscarded():  # the message may have named no agent, or one that does not exist
            return [_applied(command)]
        case gate.AgentRegistered() as event:
            return _check_registration(state, command, event)
        case Event(owner="gate") as event:
            return _check_gate_event(state, command, event)
        case _:
            return [_applied(command)]


def _check_registration(
    state: GovernanceState, command: CheckEntry, event: gate.AgentRegistered
) -> list[Event]:
    if event.agent in state.agents:
        return _ignore(command, REGISTERED_AGAIN)
    change = change_opened_by(command.entry.leaf, event, live=None)
    if _files_match(command, event.digest, event.files):
        return [*_opened(command, change), _applied(command, change, stores_version=True)]
    change_id = change.id if change else None
    return [*_opened(command, change), *_ignore(command, WRONG_DIGEST, change_id, change)]


def _check_gate_event(state: GovernanceState, command: CheckEntry, event: Event) -> list[Event]:
    agent = state.agents.get(event.agent)
    if agent is None:
        return _ignore(command, "The gate told of an agent that is not registered.")
    change = change_opened_by(command.entry.leaf, event, agent.live)
    findings = _opened(command, change)
    change_id = change.id if change else next(iter(change_ids_in(event)), None)

    if fault := find_fault(state, agent, event, command.entry.erased):
        return [*findings, *_ignore(command, fault, change_id, change)]

    version = _version_in(state, agent, event)
    stores_version = version is not None and _files_match(command, *version)
    if version and not stores_version:
        findings.append(_breach(command, WRONG_DIGEST, change_id))
    moved = _moved_by_rollback(state, agent, event)
    return [*findings, _applied(command, change, moved, stores_version=stores_version)]


def _version_in(state: GovernanceState, agent: Agent, event: Event) -> tuple[str, dict[str, str]] | None:
    """The digest and the files of the version that an event brings, if it brings one."""
    match event:
        case gate.ProposalReceived() | gate.EmergencyRequested():
            return event.digest, event.files
        case gate.ProposalRebased():
            change = state.find_request(agent.name, event.proposal)
            return (event.digest, event.files) if change and change.is_open else None
        case gate.VersionRolledBack() if event.files:  # those of its first entry may have been erased
            return event.digest, event.files
        case _:
            return None


def _moved_by_rollback(state: GovernanceState, agent: Agent, event: Event) -> list[str]:
    target = agent.find_release(event.digest) if isinstance(event, gate.VersionRolledBack) else None
    keys = [*agent.undone_by_rollback(target), *agent.restored_by_rollback(target)] if target else []
    return [state.changes[key].id for key in keys]


def _files_match(command: CheckEntry, digest: str, files: dict[str, str]) -> bool:
    return command.entry.erased or harness.digest(files) == digest


def _change_ids(command: CheckEntry, opened: Change | None, moved: Iterable[str] = ()) -> list[str]:
    opened_ids = [opened.id] if opened else []
    return list(dict.fromkeys([*change_ids_in(command.entry.event), *opened_ids, *moved]))


def _opened(command: CheckEntry, change: Change | None) -> list[Event]:
    return [ChangeOpened(**command.stamp, change=change)] if change else []


def _breach(command: CheckEntry, what: str, change_id: str | None = None) -> BreachFound:
    leaf = command.entry.leaf
    return BreachFound(**command.stamp, breach=Breach(leaf.index, leaf.time, leaf.agent, change_id, what))


def _applied(
    command: CheckEntry,
    opened: Change | None = None,
    moved: Iterable[str] = (),
    stores_version: bool = False,
) -> EntryApplied:
    ids = _change_ids(command, opened, moved)
    return EntryApplied(**command.stamp, entry=command.entry, change_ids=ids, stores_version=stores_version)


def _ignore(
    command: CheckEntry, what: str, change_id: str | None = None, opened: Change | None = None
) -> list[Event]:
    ignored = EntryIgnored(**command.stamp, entry=command.entry, change_ids=_change_ids(command, opened))
    return [_breach(command, what, change_id), ignored]
