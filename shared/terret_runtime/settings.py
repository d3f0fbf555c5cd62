"""A service's settings, read from `TERRET_*` environment variables."""

from pathlib import Path

from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from terret_runtime.issuers import Issuer, IssuerName, Oidc, check_issuers
from terret_runtime.principals import Token


class Settings(BaseSettings):
    """What all four services need. One that needs more subclasses it."""

    model_config = SettingsConfigDict(
        env_prefix="TERRET_", hide_input_in_errors=True, frozen=True, env_nested_delimiter="__"
    )

    database_url: SecretStr
    """`sqlite:///PATH` or `postgresql://USER:PASSWORD@HOST/NAME?sslmode=verify-full`."""
    database_password: SecretStr | None = None
    """In place of the one in the URL, where it would need escaping."""
    nats_url: str
    """One URL, or several with commas between."""
    nats_password: SecretStr
    nats_ca: Path | None = None
    """Certificates to trust for NATS. With them, a server without TLS is refused."""
    secret: SecretStr = Field(min_length=32)
    """Known to this service alone, the same in all its replicas, and kept for as long as its data is."""
    data_dir: Path
    """A private folder for files that are not in the database."""
    tokens: list[Token] = []
    record_tokens: bool = True
    """Whether the ledger is told of `tokens`. It is not in the embedded stack, whose owner has them all."""
    tokens_file: Path | None = None
    """More tokens, which can be added and revoked while the service runs."""
    oidc: Oidc | None = None
    """One identity provider. It stands among the `issuers` under the name `oidc`."""
    issuers: dict[IssuerName, Issuer] = {}
    sign_in_scopes: str = "openid email profile"
    """What the pages ask of the provider. Some name a person's groups only for the scope `groups`."""
    public_urls: dict[str, str] = {}
    """Where browsers reach each service, such as `https://terret.example.com`. By default, where they did."""
    rate_per_s: float = Field(default=5_000, ge=0.5)
    """Requests for each caller, at each replica."""
    open_schema: bool = False
    """Serve openapi.json without a token."""
    host: str = "127.0.0.1"
    port: int = 8000
    migrate: bool = True
    """Bring the database up to date at start. If false, wait for a job to do that."""
    log_level: str = "INFO"

    @field_validator("issuers")
    @classmethod
    def _add_oidc(cls, issuers: dict[str, Issuer], info: ValidationInfo) -> dict[str, Issuer]:
        if oidc := info.data.get("oidc"):
            if issuers.get("oidc", oidc) != oidc:
                raise ValueError("the name oidc is taken by TERRET_OIDC")
            issuers = {"oidc": oidc} | issuers
        check_issuers(issuers)
        return issuers
