"""What an operator can set."""

from pathlib import Path

from pydantic import Field

from terret_runtime.settings import Settings


class PreferencesSettings(Settings):
    """The preferences service's settings."""

    retention_days: float = Field(default=90, gt=0)
    """Raw and parked feedback is deleted after this long, once it has been read. What was learned stays."""
    reader_model: str | None = None
    """A chat model, such as `openai:NAME`, to read messages in place of the encoder. It sees users' words."""
    reader_base_url: str | None = None
    """The address of another server that speaks the API of that model."""
    reader_encoder: Path | None = None
    """A folder with the encoder that reads messages, for a machine that cannot reach the model hub."""
    skills_model: str | None = None
    """A chat model for the requests whose domain or named skill is in doubt."""
    skills_base_url: str | None = None
    """The address of another server that speaks the API of that model."""
    miner: Path | None = None
    """A folder with `miner.toml`. It is read again every 2 s, and a bad file leaves the last good one."""
