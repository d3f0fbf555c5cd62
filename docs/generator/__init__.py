"""Writes docs/reference/ from the code. `make docs` runs it, and a test checks that the pages are current."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from docs.generator.commands import describe_commands
from docs.generator.models import describe_fields
from terret.policy import CanaryPolicy, Policy
from terret_cli.project.config import Project
from terret_gate.settings import GateSettings
from terret_ledger.settings import LedgerSettings
from terret_preferences.domain.settings import MinerSettings, ReaderSettings
from terret_preferences.settings import PreferencesSettings
from terret_runtime.issuers import Issuer
from terret_runtime.settings import Settings
from terret_trials import config
from terret_trials.surface.rules import Editable

HERE = Path(__file__).parent
REFERENCE = HERE.parent / "reference"
MODELS = (
    Project,
    Editable,
    config.SuitesConfig,
    config.Columns,
    config.Encodings,
    config.RunnerConfig,
    config.CustomScorer,
    config.Judge,
    config.Limits,
    Policy,
    CanaryPolicy,
    config.ProposerConfig,
    config.Price,
    config.ModelSettings,
    Settings,
    GateSettings,
    LedgerSettings,
    PreferencesSettings,
    Issuer,
    MinerSettings,
    ReaderSettings,
)
"""A template gets each one's table under the class's name."""


def render_pages() -> dict[Path, str]:
    """The text that each page of the reference should have."""
    templates = Environment(
        loader=FileSystemLoader(HERE), undefined=StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )
    values = {model.__name__: describe_fields(model) for model in MODELS}
    values["commands"] = describe_commands()
    names = templates.list_templates(extensions=["jinja"])
    return {REFERENCE / Path(name).stem: templates.get_template(name).render(values) for name in names}
