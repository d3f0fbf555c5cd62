from terret_runtime.migrations.steps import create_log
from terret_trials.queue.tables import create_v1

revision = "0001"
down_revision = None


def upgrade():
    create_log()
    create_v1()
