"""Each service has its own Alembic history, in its `migrations` folder. They share this way of running it."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from terret.errors import Unavailable
from terret_runtime.database import Database
from terret_runtime.retry import keep_running


def configure(revisions: Path, connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    config.set_main_option("version_locations", str(revisions).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    return config


async def migrate(database: Database, revisions: Path) -> None:
    """Safe to run again, and from several replicas at once."""
    async with database.write() as sql:
        await sql.run_sync(lambda connection: command.upgrade(configure(revisions, connection), "head"))


async def await_migration(database: Database, revisions: Path) -> None:
    """Wait until a job has brought the database to this code's revision, or past it."""

    def is_behind(connection: Connection) -> bool:
        _, *older = ScriptDirectory.from_config(configure(revisions, connection)).walk_revisions()
        current = MigrationContext.configure(connection).get_current_revision()
        return current in (None, *(script.revision for script in older))

    async def check() -> None:
        async with database.read() as sql:
            if await sql.run_sync(is_behind):
                raise Unavailable("The database has yet to be migrated. Run `terret migrate`.")

    await keep_running(check)
