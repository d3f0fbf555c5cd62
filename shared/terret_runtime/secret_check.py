"""Keeps a service from opening data that was written under another secret."""

from sqlalchemy import select

from terret.errors import Invalid
from terret_runtime.database import insert
from terret_runtime.service import Runtime
from terret_runtime.tables import service_state


async def check_secret(runtime: Runtime) -> None:
    """Store the secret's fingerprint at the first start, and compare it at every later one.

    Under another secret users' rows would be out of reach, so an erasure would leave their words behind.
    """
    fingerprint = int.from_bytes(runtime.key("fingerprint")[:7])
    async with runtime.database.write(alone=False) as sql:
        first = insert(sql, service_state).values(name="secret", value=fingerprint)
        await sql.execute(first.on_conflict_do_nothing())
        stored = await sql.scalar(select(service_state.c.value).filter_by(name="secret"))
    if stored != fingerprint:
        raise Invalid(
            f"The data of the {runtime.name} service was written under another secret. "
            "Restore the credentials.json, or the TERRET_SECRET, that belongs to it."
        )
