"""Schemathesis on all four APIs of a running stack. `FUZZ_EXAMPLES=200` makes a longer search."""

import os

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from terret.services import SERVICES
from terret_runtime.principals import ROLES
from tests.support.terminal import Terminal

BRIEFLY = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "8")),
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Terminal(tmp_path_factory.mktemp("fuzzed")) as terminal:
        terminal.run("init", ".")
        terminal.run("up", "--detach")
        token = terminal.json("token", "create", "all", *(f"--role={role}" for role in ROLES))["token"]
        yield terminal.local["urls"], {"Authorization": f"Bearer {token}"}


def confine(case):
    """A generated project names commands and hosts, so it goes to an agent on which nothing is ever run."""
    if "{agent}" in case.path:
        applies = case.method == "PUT" and case.path.endswith("{agent}")
        case.path_parameters = {
            **(case.path_parameters or {}),
            "agent": "never-run" if applies else "support",
        }
    if case.query:
        case.query.pop("wait", None)


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.long
def test_no_request_makes_a_service_fail(stack, service):
    urls, headers = stack
    schema = schemathesis.openapi.from_url(f"{urls[service]}/{service}/openapi.json")
    schema.config.generation.update(with_security_parameters=False)
    statuses, failures = [], {}

    def send(case):
        confine(case)
        statuses.append(status := case.call(headers=headers, session=session, timeout=120).status_code)
        if status >= 500:
            failures[case.operation.label] = (status, case.as_curl_command()[:600])

    with requests.Session() as session:
        for operation in (result.ok() for result in schema.get_all_operations()):
            modes = GenerationMode if operation.body or operation.query else [GenerationMode.POSITIVE]
            cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])
            BRIEFLY(given(cases)(lambda case: send(case)))()
    assert failures == {}
    assert 200 in statuses
    assert 401 not in statuses
