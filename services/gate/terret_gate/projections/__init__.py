"""Events to tables: versions, shipped files, changes and judgements."""

from terret_gate import tables
from terret_gate.projections.changes import project_changes
from terret_gate.projections.judgements import project_judgements
from terret_gate.projections.versions import project_shipped, project_versions
from terret_runtime.eventlog.transaction import Projection

PROJECTIONS = [
    Projection([tables.versions], project_versions),
    Projection([tables.shipped], project_shipped),
    Projection([tables.changes], project_changes),
    Projection([tables.judgements], project_judgements),
]
