"""The gate's settings, beside those that every service has."""

from base64 import b64decode

from pydantic import AnyHttpUrl, Field, SecretStr, ValidationInfo, field_validator

from terret_runtime.settings import Settings


class GateSettings(Settings):
    """How long the gate waits out an outage, and where it sends notices."""

    longest_outage_s: float = Field(default=3_600, gt=0)
    """A judgement that can make no run for this long ends with no verdict."""
    first_answer_s: float = Field(default=15, gt=0)
    """The same, for a runner that has never answered."""
    longest_crashing_s: float = Field(default=20, gt=0)
    """The same, while every version's runs crash. Their cause is unknown, and may well need a person."""
    webhook_url: AnyHttpUrl | None = None
    """Where to post a notice when a change awaits review or a version is rolled back."""
    webhook_secret: SecretStr | None = Field(default=None, min_length=24, validate_default=True)
    """Signs those notices: any text of 24 characters or more, or `whsec_` and a key in base64."""

    @field_validator("webhook_secret")
    @classmethod
    def _check_secret(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if secret is None and info.data.get("webhook_url"):
            raise ValueError("a webhook is always signed, so it needs a secret")
        if secret:
            signing_key(secret)
        return secret


def signing_key(secret: SecretStr) -> bytes:
    """The key that a webhook's secret stands for."""
    text = secret.get_secret_value()
    if text.startswith("whsec_"):
        return b64decode(text.removeprefix("whsec_"), validate=True)
    return text.encode()
