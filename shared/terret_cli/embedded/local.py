"""`.terret/local.json`, from which commands and agents learn how to reach the embedded stack."""

from typing import Self

from terret.files import write_atomically
from terret.model import Model
from terret_cli.project.state import StateFolder


class LocalStack(Model):
    """A running stack."""

    agent: str
    urls: dict[str, str]
    """By service."""
    pids: dict[str, int]
    """By process, the supervisor among them."""
    nats: str
    """The agent's URL, with its password."""
    tokens: dict[str, str]
    """By role, and by agent's user."""
    protection: str

    @classmethod
    def read(cls, state: StateFolder) -> Self:
        """Read the file. The stack may be of a newer version, which adds fields."""
        return cls.model_validate_json(state.local.read_bytes(), extra="ignore")

    def write(self, state: StateFolder) -> None:
        """Write the file, for its owner alone."""
        write_atomically(state.local, self.model_dump_json(indent=2).encode(), private=True)
