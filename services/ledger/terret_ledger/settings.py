"""The ledger's settings."""

from pathlib import Path

from pydantic import Field, SecretStr

from terret.ledger.notes import NAME_PATTERN
from terret_runtime.settings import Settings


class LedgerSettings(Settings):
    """What the ledger needs beside the settings of every service."""

    log_name: str | None = Field(None, pattern=f"^{NAME_PATTERN}$", max_length=200)
    """Names the signing keys and a new log, as in `terret.example.com/ledger`. By default one is made up."""
    signing_keys: list[SecretStr] = Field([SecretStr("1")], min_length=1, max_length=8)
    """Each, mixed with the service's secret, gives one key. All of them sign, and the last is the newest."""
    checkpoint_dir: Path | None = None
    """Where checkpoints are kept, out of reach of a restore of the database. By default, in `data_dir`."""
    scan_interval_s: float = Field(3600, gt=0)
    """The pause between two checks of all history."""
