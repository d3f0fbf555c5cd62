"""The questions that auditors ask. Routes, reports and pages all answer them from here."""

from terret_ledger.queries.changes import list_changes, list_exceptions, newest_changes, trace_change
from terret_ledger.queries.entries import find_event, health, list_entries
from terret_ledger.queries.versions import agent_names, compare, since_review, timeline, version_digests

__all__ = [
    "agent_names",
    "compare",
    "find_event",
    "health",
    "list_changes",
    "list_entries",
    "list_exceptions",
    "newest_changes",
    "since_review",
    "timeline",
    "trace_change",
    "version_digests",
]
