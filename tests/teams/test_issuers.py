"""Tokens in the forms that providers document, from several issuers at once."""

import json
import time

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from joserfc.jws import JWSRegistry

from terret.errors import Invalid
from terret_runtime.host import from_environment
from terret_runtime.service import find_service
from terret_runtime.settings import Settings
from tests.pages.provider import Provider

CLUSTER = "https://kubernetes.default.svc.cluster.local"
ZITADEL_ROLES = "urn:zitadel:iam:org:project:roles"


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


def people(provider, **settings):
    usual = {"kind": "people", "issuer": provider.url, "audience": "terret"}
    return usual | {"roles": {"leads": ["reviewer:sales-*"]}} | settings


async def asking(world, **settings):
    node = await world.start(find_service("gate"), **settings)

    async def me(token):
        answer = (await node.http(token).get("/v1/me")).json()
        return f"{answer['status']} {answer['detail']}" if "detail" in answer else tuple(answer.values())

    return me


async def test_people_service_accounts_ci_and_client_credentials_at_once(sqlite_world, provider):
    key = RSAKey.generate_key(auto_kid=True)
    programs = {"kind": "programs", "audience": "terret"}
    with Provider() as github:
        issuers = {
            "clients": programs
            | {"issuer": provider.url, "require": {"client_id": "nightly"}, "name_claim": "client_id"}
            | {"groups_claim": "scope", "roles": {"propose": ["author"]}},
            "cluster": programs
            | {"issuer": CLUSTER, "keys": KeySet([key]).as_dict(private=False)}
            | {"groups_claim": "kubernetes.io.namespace", "roles": {"sales": ["agent:sales-*"]}},
            "github": programs | {"issuer": github.url, "roles": {"repo:acme/sales:*": ["author:sales-eu"]}},
        }
        me = await asking(sqlite_world, oidc=people(provider), issuers=issuers)

        person = ("lee@example.com", False, ["reviewer:sales-*"])
        assert await me(provider.token(aud="terret")) == person
        client = provider.token(aud="terret", client_id="nightly", scope="read propose", email=None)
        assert await me(client) == ("clients:nightly", True, ["author"])

        subject = "repo:acme/sales:ref:refs/heads/main"
        assert await me(github.token(aud="terret", sub=subject)) == (
            f"github:{subject}",
            True,
            ["author:sales-eu"],
        )
        assert "403" in await me(github.token(aud="terret", sub="repo:acme/sales-fork:pull_request"))
        assert "401" in await me(github.token(aud="terret", iss=provider.url))
        assert "not trusted here" in await me(github.token(aud="terret", iss="https://other.example"))

    registry = JWSRegistry(strict_check_header=False)
    header = {"alg": "RS256", "kid": key.kid, "x5c": ["A" * 2_000] * 3, "nonce": "as Entra ID sends"}
    claims = {
        "iss": CLUSTER,
        "aud": ["terret"],
        "exp": time.time() + 60,
        "sub": "system:serviceaccount:sales:bot",
    }
    account = jwt.encode(header, claims | {"kubernetes.io": {"namespace": "sales"}}, key, registry=registry)
    assert await me(account) == ("cluster:system:serviceaccount:sales:bot", True, ["agent:sales-*"])


async def test_roles_are_found_where_providers_put_them_or_the_403_says_why(sqlite_world, provider):
    claims = {"keycloak": "realm_access.roles", "zitadel": ZITADEL_ROLES, "entra": "groups"}
    issuers = {
        name: people(provider, audience=name, groups_claim=claim, domains=["example.com"])
        for name, claim in claims.items()
    }
    me = await asking(sqlite_world, issuers=issuers)
    nested = {"groups": None, "realm_access": {"roles": ["offline_access", "leads"]}}
    lead = ("lee@example.com", False, ["reviewer:sales-*"])
    assert await me(provider.token(aud="keycloak", **nested)) == lead
    assert await me(provider.token(aud="zitadel", **{ZITADEL_ROLES: {"leads": {"1": "example.com"}}})) == lead

    overage = await me(provider.token(aud="entra", groups=None, _claim_names={"groups": "src1"}))
    assert overage.startswith("403")
    assert "groups overage" in overage
    assert "It has 'realm_access.roles': set `groups_claim`" in await me(
        provider.token(aud="entra", **nested)
    )
    assert "has interns, to which" in await me(provider.token(aud="entra", groups=["interns"]))


async def test_an_issuer_names_only_its_own_people(sqlite_world, provider):
    with Provider() as other:
        issuers = {
            "staff": people(provider, domains=["example.com"]),
            "partner": people(other, domains=["partner.example"]),
        }
        me = await asking(sqlite_world, issuers=issuers)
        assert (await me(other.token(aud="terret", email="Lee@Partner.example")))[0] == "lee@partner.example"
        assert "only people of partner.example" in await me(other.token(aud="terret"))


def test_settings_that_could_confuse_two_people_are_refused(monkeypatch):
    for name in ("DATABASE_URL", "NATS_URL", "NATS_PASSWORD", "SECRET", "DATA_DIR"):
        monkeypatch.setenv(f"TERRET_{name}", "x" * 32)
    staff = {"issuer": "https://id.example.com", "audience": "terret", "roles": {}}
    partner = staff | {
        "kind": "people",
        "issuer": "https://id.partner.example",
        "domains": ["partner.example"],
    }
    monkeypatch.setenv("TERRET_OIDC", json.dumps(staff))
    monkeypatch.setenv("TERRET_ISSUERS", json.dumps({"partner": partner}))
    with pytest.raises(Invalid, match=r"TERRET_ISSUERS.*oidc must list `domains`"):
        from_environment(Settings)

    monkeypatch.setenv("TERRET_OIDC", json.dumps(staff | {"domains": ["example.com"]}))
    monkeypatch.setenv("TERRET_ISSUERS__PARTNER__CLIENT_SECRET", "hush")
    assert from_environment(Settings).issuers["partner"].client_secret.get_secret_value() == "hush"

    monkeypatch.setenv(
        "TERRET_ISSUERS", json.dumps({"partner": partner | {"roles": {"a": ["reviewer:a b"]}}})
    )
    with pytest.raises(Invalid, match="neither an agent's name nor a pattern"):
        from_environment(Settings)
