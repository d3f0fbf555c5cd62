"""Every route, with every role and with none, against the table in the docs."""

import re

import pytest

from terret.services import SERVICES
from terret_runtime.principals import ROLES, Token, hash_token
from terret_runtime.service import find_service
from tests.support.reference import ROOT
from tests.support.world import TOKENS

ROWS = re.findall(r"^\| `([A-Z]+) (/\S+)` \| (.*?) \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
OUTSIDER = Token(name="outsider", roles=ROLES, agent="other", sha256=hash_token("outsider"))
SPECIAL = {"open": {*ROLES, "nobody"}, "any": set(ROLES)}


@pytest.mark.parametrize("service", SERVICES)
async def test_each_route_admits_the_roles_that_the_docs_name(sqlite_world, service):
    node = await sqlite_world.start(find_service(service), tokens=[*TOKENS, OUTSIDER])
    documented = {
        (method, path.replace("SERVICE", service)): SPECIAL.get(roles) or set(roles.split(", "))
        for method, path, roles in ROWS
        if path.split("/")[1] in (service, "SERVICE")
    }

    async def admits(token, method, path):
        filled = re.sub("{.*?}", "1", path.replace("{agent}", "support")).removeprefix(f"/{service}")
        return (await node.http(token).request(method, filled, json={})).status_code not in (401, 403)

    routes = [
        (method.upper(), path) for path, methods in node.app.openapi()["paths"].items() for method in methods
    ]
    found = {
        route: {token for token in (*ROLES, "nobody") if await admits(token, *route)} for route in routes
    }
    assert found == documented
    assert [route for route in routes if "{agent}" in route[1] and await admits("outsider", *route)] == []
