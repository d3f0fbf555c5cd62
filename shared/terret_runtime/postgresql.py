"""Connecting to PostgreSQL by a libpq URL, and noticing when its connections have gone silent."""

import asyncio
import logging
import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode
from weakref import WeakSet

import asyncpg
from sqlalchemy import event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from terret.errors import Invalid

logger = logging.getLogger("terret.database")

CONNECT_S = 10
STATEMENT_S = 600
"""The longest wait for one statement, which a migration of a large table may need."""
PING_EVERY_S = 2
PING_PATIENCE_S = 6
READ_ONLY = "25006"

UNNEEDED_OPTIONS = (
    "channel_binding",
    "fallback_application_name",
    "gssencmode",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
    "tcp_user_timeout",
)
"""Options of libpq that asyncpg would send to the server as settings. Pings do the work of keepalives."""


def connect_arguments(url: str) -> dict[str, Any]:
    """What asyncpg needs to connect by a URL as managed services hand it out."""
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    if options.get("gssencmode") == "require":
        raise Invalid("The database URL has gssencmode=require, which is not supported. Use sslmode.")
    if options.get("channel_binding") == "require":
        options.setdefault("sslmode", "require")
        logger.warning("The driver has no channel binding. sslmode=verify-full authenticates the server.")

    timeout = options.pop("connect_timeout", "0")
    if not timeout.isdecimal():
        raise Invalid("The database URL's connect_timeout must be a whole number of seconds.")
    arguments: dict[str, Any] = {"timeout": int(timeout) or CONNECT_S, "command_timeout": STATEMENT_S}
    if options.get("sslrootcert") == "system":
        arguments["ssl"] = _trust_system_roots(options)

    kept = {name: value for name, value in options.items() if name not in UNNEEDED_OPTIONS}
    return arguments | {"dsn": f"{address}?{urlencode(kept)}"}


def _trust_system_roots(options: dict[str, str]) -> ssl.SSLContext:
    """A context that verifies the server's name against the system's authorities, as libpq does."""
    del options["sslrootcert"]
    context = ssl.create_default_context()
    if "sslcert" in options:
        context.load_cert_chain(options["sslcert"], options.get("sslkey"), options.get("sslpassword"))
    return context


class ConnectionPool:
    """An engine whose connections are all replaced after a fail-over."""

    def __init__(self, url: str, password: str | None) -> None:
        self._arguments = connect_arguments(url) | {"password": password}
        self._connections: WeakSet[asyncpg.Connection] = WeakSet()
        self.engine: AsyncEngine = create_async_engine(
            "postgresql+asyncpg://", async_creator=self._connect, hide_parameters=True
        )
        event.listen(self.engine.sync_engine, "handle_error", _drop_if_read_only)

    async def watch(self) -> None:
        """A task that ends every connection once an old one stops answering, so that nobody waits on them.

        A slow statement and a silent server look alike, so a connection that runs only pings is asked.
        """
        while True:
            try:
                sentinel = await self._connect()
            except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
                await asyncio.sleep(PING_EVERY_S)  # whoever needs the database reports the cause
                continue
            try:
                await _ping_until_silent(sentinel)
            finally:
                sentinel.terminate()
            logger.warning("The database stopped answering, so every connection is made anew.")
            for connection in list(self._connections):
                connection.terminate()
            await self.engine.dispose()

    async def _connect(self) -> asyncpg.Connection:
        connection = await asyncpg.connect(**self._arguments)
        self._connections.add(connection)
        return connection


async def _ping_until_silent(connection: asyncpg.Connection) -> None:
    while True:
        await asyncio.sleep(PING_EVERY_S)
        if not await _answers_ping(connection):
            return


async def _answers_ping(connection: asyncpg.Connection) -> bool:
    ping = asyncio.create_task(connection.execute("SELECT 1"))
    try:
        for _ in range(PING_PATIENCE_S):  # in steps, so that a pause of our own counts for one at most
            await asyncio.wait([ping], timeout=1)
        return ping.done() and ping.exception() is None
    finally:
        ping.cancel()


def _drop_if_read_only(context: ExceptionContext) -> None:
    """Connections to a server that is no longer the primary would fail every write from now on."""
    if getattr(context.original_exception, "sqlstate", None) == READ_ONLY:
        context.is_disconnect = True


def cause_of(error: BaseException) -> str:
    """Why a connection could not be made, in words that quote no password."""
    root = error
    while root.__cause__ and not isinstance(root, asyncpg.PostgresError | OSError):
        root = root.__cause__
    if isinstance(root, TimeoutError):
        return "it does not answer"
    if isinstance(root, asyncpg.PostgresError | asyncpg.ClientConfigurationError | OSError):
        return str(root)
    return type(root).__name__
