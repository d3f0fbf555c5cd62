"""The ledger's settings."""

from pathlib import Path

from pydantic import Field, SecretStr

from terret.ledger.notes import NAME_PATTERN
from terret_runtime.settings import Settings


class LedgerSettings(Settings):
    """What the ledger needs beside the settings of every service."""

    log_name: str | None = Field(None, pattern=f"^{NAME_PATTERN}$", max_length=200)
    """Names the signing keys and a new log, as in `terret.example.com/ledger`. Changing it changes the keys.
    By default one is made up from the secret."""
    signing_keys: list[SecretStr] = Field([SecretStr("1")], min_length=1, max_length=8)
    """Each, mixed with the service's secret, gives one Ed25519 key. All sign, and the last is the newest."""
    checkpoint_dir: Path | None = None
    """Holds the newest checkpoint, the last of each day, the erasures and the live copies. Put it where a
    restore of the database does not reach. Replicas may share it. By default, `checkpoints` in the data
    folder."""
    scan_interval_s: float = Field(3600, gt=0)
    """The pause between two checks of all history. It is 30 s while the chain is broken."""
