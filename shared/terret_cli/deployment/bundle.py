"""A deployment's secrets, in the forms that Kubernetes, NATS, PostgreSQL and Compose each take.

Writing it again keeps every secret that it has, and adds those of new agents.
"""

import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from terret.errors import Invalid
from terret.services import SERVICES
from terret_cli.credentials import Credentials, write_private
from terret_cli.deployment import certificates
from terret_cli.deployment.certificates import Pair
from terret_runtime.messaging.accounts import accounts, agent_user, provisioner
from terret_runtime.web.principals import TOKENS, Token, hash_token

RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "readOnlyRootFilesystem": True,
}

NATS_VALUES = {
    "config": {
        "cluster": {
            "enabled": True,
            "replicas": 3,
            "tls": {"enabled": True, "secretName": "terret-nats-tls"},
        },
        # Agents' feedback is on NATS alone until it is stored, so it must survive a loss of power.
        "jetstream": {"enabled": True, "merge": {"sync_interval": "always"}},
        "nats": {"tls": {"enabled": True, "secretName": "terret-nats-tls"}},
        "merge": {"$include": "../terret-accounts/accounts.conf"},
    },
    "tlsCA": {"enabled": True, "secretName": "terret-nats-ca"},
    "natsBox": {"enabled": False},
    "container": {
        "merge": {"securityContext": RESTRICTED},
        # The chart's reloader watches what is mounted under /etc, so a new agent needs no restart.
        "patch": [
            {
                "op": "add",
                "path": "/volumeMounts/-",
                "value": {"name": "accounts", "mountPath": "/etc/terret-accounts"},
            }
        ],
    },
    "reloader": {"merge": {"securityContext": RESTRICTED}},
    "podTemplate": {
        "merge": {
            "spec": {
                "securityContext": {
                    "runAsNonRoot": True,
                    "runAsUser": 1000,
                    "fsGroup": 1000,
                    "seccompProfile": {"type": "RuntimeDefault"},
                }
            }
        },
        "patch": [
            {
                "op": "add",
                "path": "/spec/volumes/-",
                "value": {"name": "accounts", "secret": {"secretName": "terret-nats-accounts"}},
            }
        ],
    },
}

ROLE_AND_DATABASE = """\
SELECT 'CREATE ROLE {name} LOGIN' WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = '{name}') \\gexec
ALTER ROLE {name} PASSWORD '{password}';
GRANT {name} TO CURRENT_USER;
SELECT 'CREATE DATABASE {name} OWNER {name}'
    WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = '{name}') \\gexec
REVOKE ALL ON DATABASE {name} FROM PUBLIC;
"""


def write(folder: Path, agents: Sequence[str], namespace: str, nats_hosts: Sequence[str]) -> list[str]:
    """Returns the names of the files."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (folder / "kubernetes.yaml").exists() and not (folder / "credentials.json").exists():
        raise Invalid(
            f"{folder / 'credentials.json'} is missing, and new secrets would overwrite the only other copy "
            "of the old ones. Put it back from a backup, or name a new folder for a new deployment."
        )
    before = Credentials.read(folder / "credentials.json")
    credentials = before.complete(agents)
    # Only new tokens are added, so one that was revoked stays so.
    known = TOKENS.validate_json(path.read_bytes()) if (path := folder / "tokens.json").exists() else []
    issued = set(map(hash_token, before.tokens.values()))
    tokens = known + [token for token in credentials.holders() if token.sha256 not in issued]

    ca = _kept(folder, "ca") or certificates.authority()
    hosts = ["nats", f"nats.{namespace}", f"nats.{namespace}.svc", f"nats.{namespace}.svc.cluster.local"]
    nats = _kept(folder, "nats") or certificates.issue(ca, [*hosts, "*.nats-headless", *nats_hosts])
    files = {
        ".gitignore": "*\n",
        "credentials.json": credentials.model_dump_json(indent=2),
        "tokens.json": TOKENS.dump_json(tokens, indent=2).decode(),
        "ca.crt": ca.certificate,
        "ca.key": ca.key,
        "nats.crt": nats.certificate,
        "nats.key": nats.key,
        "accounts.conf": "accounts: " + json.dumps(accounts(credentials.nats, credentials.agents), indent=2),
        "nats-values.yaml": _yaml([NATS_VALUES]),
        "postgres.sql": "SET client_min_messages = warning;\n"
        + "".join(
            ROLE_AND_DATABASE.format(name=f"terret_{name}", password=credentials.databases[name])
            for name in SERVICES
        ),
    }
    files["kubernetes.yaml"] = _yaml(
        [
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
            for name, data in _secrets(credentials, files).items()
        ]
    )
    for name in SERVICES:
        files[f"{name}.env"] = _env_file(_for_compose(credentials, name, tokens))
        files[f"{name}-setup.env"] = _env_file(
            {"TERRET_PROVISIONER_PASSWORD": credentials.nats[provisioner(name)]}
        )
    files["postgres.env"] = _env_file(
        dict.fromkeys(["POSTGRES_PASSWORD", "PGPASSWORD"], credentials.databases["admin"])
    )
    for name, text in files.items():
        write_private(folder / name, text)
    return sorted(files)


def _secrets(credentials: Credentials, files: dict[str, str]) -> dict[str, dict[str, str]]:
    secrets = {
        "terret-tokens": {"tokens.json": files["tokens.json"]},
        "terret-nats-accounts": {"accounts.conf": files["accounts.conf"]},
        "terret-nats-ca": {"ca.crt": files["ca.crt"]},
        "terret-nats-tls": {"tls.crt": files["nats.crt"], "tls.key": files["nats.key"]},
    }
    for name in SERVICES:
        secrets[f"terret-{name}"] = {
            "secret": credentials.services[name],
            "nats-password": credentials.nats[name],
            "nats-provisioner-password": credentials.nats[provisioner(name)],
            "database-password": credentials.databases[name],
        }
    for agent in credentials.agents:
        user = agent_user(agent)
        secrets[f"terret-{user.lower().replace('_', '-').rstrip('-')}"] = {
            "TERRET_AGENT": agent,
            "TERRET_TOKEN": credentials.tokens[user],
            "NATS_USER": user,
            "NATS_PASSWORD": credentials.nats[user],
        }
    return secrets


def _for_compose(credentials: Credentials, name: str, tokens: list[Token]) -> dict[str, str]:
    return credentials.environment(name) | {
        "TERRET_TOKENS": TOKENS.dump_json(tokens).decode().replace("'", "\\u0027"),
        "TERRET_DATABASE_URL": f"postgresql://terret_{name}:{credentials.databases[name]}@postgres/terret_{name}",
    }


def _kept(folder: Path, name: str) -> Pair | None:
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    return Pair(*(path.read_text() for path in paths)) if all(path.exists() for path in paths) else None


def _env_file(variables: dict[str, str]) -> str:
    return "".join(f"{name}='{value}'\n" for name, value in variables.items())


def _yaml(documents: list[Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.dump_all(
        json.loads(json.dumps(documents)), text := io.StringIO()
    )  # a copy, so that it has no aliases
    return text.getvalue()
