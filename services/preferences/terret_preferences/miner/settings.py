"""Reads the miner's settings from the one file of its harness."""

import logging
import tomllib
from pathlib import Path

from pydantic import ValidationError

from terret.errors import Invalid, explain
from terret_preferences.domain.settings import MinerSettings

logger = logging.getLogger("terret.preferences")
FILE = "miner.toml"


def parse(text: str) -> MinerSettings:
    """The settings in the text of a `miner.toml`."""
    try:
        return MinerSettings.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise Invalid(f"{FILE}: {error}") from None
    except ValidationError as error:
        raise Invalid(f"{FILE}: {explain(error)}") from None


class LiveMiner:
    """The settings in a folder that `terret pull` keeps up to date, or else the built-in ones."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder and folder / FILE
        self.current = MinerSettings()
        self.fault: str | None = None
        """Why the file cannot be used. The last good settings stay in force."""

    def refresh(self) -> None:
        """Read the file again."""
        if self._file is None:
            return
        try:
            self.current = parse(self._file.read_text(encoding="utf-8-sig"))
            self.fault = None
        except (OSError, UnicodeError, Invalid) as error:
            if str(error) != self.fault:
                logger.error("The miner's settings cannot be used: %s", error)
            self.fault = str(error)
