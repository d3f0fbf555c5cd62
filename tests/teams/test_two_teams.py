"""Two teams with an agent each. Every route and page is found from the apps, so a new one is tried too."""

import io
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from zipfile import ZipFile

import pytest
from fastapi.routing import iter_route_contexts

from terret.ledger.export import Trust
from terret.ledger.pack import verify_pack
from terret_runtime.messaging.parked import DeadLetter, park
from terret_runtime.principals import ROLES, Token, hash_token
from terret_runtime.web.pages.tickets import SESSION
from tests.preferences.support import said
from tests.support.world import TOKENS, eventually
from tests.teams.support import Deployment

# Routes that need no staff identity. A user's own pages take the link that their agent gave them.
OPEN = re.compile(r"/\w+/(healthz|readyz|login|static/.*|sign-(in|out).*)|/preferences/(open|me(/.*)?)")


@dataclass
class Team:
    name: str
    agent: str
    pattern: str
    change: str = ""
    entries: list = field(default_factory=list)

    @property
    def tokens(self):
        """By name: one for each role, and one with all of them."""
        roles = {f"{self.name}-{role}": [role] for role in ROLES} | {f"{self.name}-all": ROLES}
        return {name: [f"{role}:{self.pattern}" for role in held] for name, held in roles.items()}


def token(name, roles):
    return Token(name=name, roles=roles, sha256=hash_token(name))


@pytest.fixture
def teams():
    # One name begins the other's pattern but for its letter case, which SQLite's LIKE would ignore.
    return Team("red", "sales-emea", "sales-*"), Team("blue", "Sales-desk", "Sales-desk")


async def deploy(world, teams):
    held = [token(name, roles) for team in teams for name, roles in team.tokens.items()]
    mixed = token("mixed", [f"reviewer:{teams[0].agent}", f"author:{teams[1].agent}"])
    deployment = await Deployment.start(
        world, tokens=[*TOKENS, *held, mixed, token("nobody", [])], record_tokens=True
    )
    await eventually(lambda: deployment.entries(type="role.granted"))
    for team in teams:
        team.change = await deployment.register(team.agent, f"{team.name}-operator", f"{team.name}-author")
        sender = deployment.preferences.http(f"{team.name}-agent")
        (await sender.post("/v1/feedback", json=said("Be brief.", agent=team.agent))).raise_for_status()
        await eventually(lambda team=team: deployment.entries(agent=team.agent, proposal=team.change))
        found = await deployment.entries(agent=team.agent)
        team.entries = [entry["index"] for entry in found if entry["agent"] == team.agent]
        async with deployment.proposer.runtime.database.write() as sql:
            await park(sql, [DeadLetter("elsewhere", 1, team.agent, "It is broken.", b"")])
    return deployment


def routes_of(node):
    found = [
        (method, route.path) for route in iter_route_contexts(node.app.routes) for method in route.methods
    ]
    return [(method, path) for method, path in found if method != "HEAD" and not OPEN.fullmatch(path)]


@asynccontextmanager
async def caller(node, name):
    """Sends both the token and a session begun with it, so that it reaches routes and pages alike."""
    async with node.http(name) as http:
        await http.post("/sign-in", data={"token": name})
        csrf = node.app.state.pages.tickets.sign("form", http.cookies[f"terret_{SESSION}"])

        async def call(method, path, team, **query):
            values = {"agent": team.agent, "id": team.change, "index": team.entries[-1]}
            url = re.sub(r"{(\w+).*?}", lambda match: str(values.get(match[1], 1)), path)
            body = {"json": {"reason": "A test."}} if "/v1/" in path else {"data": {"csrf": csrf}}
            return await http.request(method, f"http://terret{url}", params=query, **body)

        yield call


def text_of(response):
    if response.headers.get("content-type") != "application/zip":
        # A refusal's link to sign in again only repeats the address that was asked for.
        text = re.sub(r'href="/\w+/sign-in\?back=[^"]*"', "", response.text)
        return text + response.headers.get("location", "")
    with ZipFile(io.BytesIO(response.content)) as archive:
        return "".join(archive.read(name).decode() for name in archive.namelist())


async def test_no_role_of_one_team_reaches_the_others_agent(sqlite_world, teams):
    deployment = await deploy(sqlite_world, teams)
    before = await deployment.entries(type="gate")
    faults = []
    for ours, theirs in (teams, teams[::-1]):
        for node in deployment.nodes:
            for name in ours.tokens:
                async with caller(node, name) as call:
                    for method, path in routes_of(node):
                        faults += [
                            (name, method, path, fault) async for fault in tried(call, method, path, theirs)
                        ]
    assert faults == []
    assert await deployment.entries(type="gate") == before


async def tried(call, method, path, theirs):
    """What a route gives away of the other team's agent, or lets a caller do to it."""
    if "{agent}" in path:
        if (status := (await call(method, path, theirs)).status_code) != 403:
            yield status
        return
    for query in ({}, {"agent": theirs.agent}, {"format": "zip", "preferences": True, "size": 1}):
        response = await call(method, path, theirs, **query)
        shown = text_of(response)
        if theirs.agent in shown:
            yield f"names the agent, for {query}"
        if response.status_code < 400 and (theirs.change in shown or "{" in path):
            yield f"shows its change or entry, for {query}"
        if response.status_code >= 500:
            yield response.status_code


async def test_each_team_has_its_own_agent_and_every_route_needs_a_role(sqlite_world, teams):
    deployment = await deploy(sqlite_world, teams)
    for node in deployment.nodes:
        async with caller(node, "nobody") as stranger, caller(node, "red-all") as member:
            for method, path in routes_of(node):
                if not path.endswith("openapi.json"):
                    assert (await stranger(method, path, teams[0])).status_code == 403, path
                if "{agent}" in path and "retire" not in path:
                    assert (await member(method, path, teams[0])).status_code not in (401, 403), path


async def test_lists_show_a_team_its_own_and_roles_do_not_cross(world, teams, tmp_path):
    deployment = await deploy(world, teams)
    lists = {
        "gate": ["/gate/v1/agents", "/gate/"],
        "proposer": ["/proposer/v1/parked"],
        "ledger": [
            f"/ledger/{path}" for path in ("", "entries", "evidence", "v1/entries", "v1/changes", "v1/report")
        ],
    }
    for ours, theirs in (teams, teams[::-1]):
        for service, paths in lists.items():
            async with caller(getattr(deployment, service), f"{ours.name}-all") as call:
                for path in paths:
                    shown = text_of(await call("GET", path, ours, preferences=True))
                    assert (ours.agent in shown, theirs.agent in shown) == (True, False), path

    mixed = deployment.gate.http("mixed")
    frozen = [await mixed.post(f"/v1/agents/{team.agent}/freeze", json={"reason": "Why."}) for team in teams]
    assert [answer.status_code for answer in frozen] == [200, 403]
    assert "for the agent Sales-desk" in frozen[1].json()["detail"]
    statuses = [(await mixed.get(f"/v1/agents/{team.agent}")).json() for team in teams]
    assert [status["allowance"] is None for status in statuses] == [False, True]

    async with caller(deployment.gate, "mixed") as call:
        shown = [(await call("GET", "/gate/agents/{agent}/changes/{id}", team)).text for team in teams]
    assert [f"{team.change}/decline" in page for team, page in zip(teams, shown, strict=True)] == [
        True,
        False,
    ]

    sender = deployment.preferences.http("red-agent")
    assert (await sender.post("/v1/feedback", json=said("Hi.", agent=teams[1].agent))).status_code == 403

    auditor = deployment.ledger.http("red-auditor")
    granted = (await auditor.get("/v1/entries", params={"type": "role.granted"})).json()["entries"]
    assert {entry["body"]["grant"]["holder"] for entry in granted} == {*teams[0].tokens, "mixed"}
    pack = await auditor.get("/v1/report", params={"format": "zip"})
    ZipFile(io.BytesIO(pack.content)).extractall(tmp_path / "pack")
    finding = verify_pack(tmp_path / "pack", Trust())
    assert (finding.ok, finding.complete) == (True, False)
