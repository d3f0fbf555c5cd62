"""Every secret that a Terret needs, embedded or deployed."""

import os
from collections.abc import Iterable
from pathlib import Path

from terret.model import AgentName, Model
from terret.services import SERVICES
from terret_runtime.messaging.accounts import agent_user, users
from terret_runtime.web.pages.tickets import SESSION, SESSION_S, Tickets
from terret_runtime.web.principals import ROLES, TOKENS, Token, hash_token, new_secret

PAGE_ROLES = {"proposer": "author", "gate": "reviewer", "ledger": "auditor", "preferences": "operator"}


class Credentials(Model):
    agents: list[AgentName] = []
    nats: dict[str, str] = {}
    """By NATS user."""
    services: dict[str, str] = {}
    tokens: dict[str, str] = {}
    """By role, and by agent's user."""
    databases: dict[str, str] = {}

    @classmethod
    def read(cls, path: Path) -> "Credentials":
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def complete(self, agents: Iterable[str]) -> "Credentials":
        """These secrets, and new ones for whatever has none."""
        agents = sorted({*self.agents, *agents})
        return Credentials(
            agents=agents,
            nats=_fresh(users(agents)) | self.nats,
            services=_fresh(SERVICES) | self.services,
            tokens=_fresh([*ROLES, *map(agent_user, agents)]) | self.tokens,
            databases=_fresh([*SERVICES, "admin"]) | self.databases,
        )

    def holders(self) -> list[Token]:
        """Whoever has this file holds every role's token, so they are marked as a single operator's."""
        hashes = {name: hash_token(token) for name, token in self.tokens.items()}
        return [
            *(Token(name=role, roles={role}, single_operator=True, sha256=hashes[role]) for role in ROLES),
            *(
                Token(name=user, roles={"agent"}, agent=agent, machine=True, sha256=hashes[user])
                for agent in self.agents
                for user in [agent_user(agent)]
            ),
        ]

    def environment(self, service: str) -> dict[str, str]:
        """All that one service is told of them."""
        return {
            "TERRET_NATS_PASSWORD": self.nats[service],
            "TERRET_SECRET": self.services[service],
            "TERRET_TOKENS": TOKENS.dump_json(self.holders()).decode(),
        }

    def sign_in_link(self, gate_url: str) -> str:
        """Opens every service's pages, each in the role that it is for. It holds no token."""
        tickets = (
            Tickets(self.services[name]).issue(
                SESSION, hash_token(self.tokens[PAGE_ROLES[name]])[:12], SESSION_S
            )
            for name in SERVICES
        )
        return f"{gate_url}/gate/sign-in#{','.join(tickets)}"


def write_private(path: Path, text: str) -> None:
    """Replace the file in one step. No one else can read it at any moment."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8"
    ) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def _fresh(names: Iterable[str]) -> dict[str, str]:
    return {name: new_secret() for name in names}
