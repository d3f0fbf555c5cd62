"""Freezes what the installed Terret stores, and what it answers about it.

Run it with a release's own Python when that release stores something in a new way:

    python -m tests.released.record tests/released/format-2

A recorded folder never changes afterwards. Its secrets are made for it, and guard nothing else.
Verdicts are drawn, so the story stops now and then at one that it did not expect. Run it again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from tests.released import chooser, story
from tests.released.stacks import Deployed, Embedded
from tests.support.servers import Postgres


def gate_questions(stack, agent):
    path = f"/gate/v1/agents/{agent}"
    yield path
    yield f"{path}/changes"
    yield f"{path}/retired"
    for change in stack.get("reviewer", f"{path}/changes")["changes"]:
        if change["kind"] in ("proposal", "emergency") and change["decision"] != "dropped":
            yield f"{path}/changes/{change['id']}/diff"
        if change["evidence"]:
            yield f"{path}/changes/{change['id']}/course"


def proposer_questions(stack):
    path = "/proposer/v1/agents/support"
    yield f"{path}/campaigns"
    yield f"{path}/campaigns/latest"
    first_version = stack.get("auditor", "/ledger/v1/agents/support/timeline")[0]["digest"]
    yield f"{path}/runs?version={first_version}"
    yield f"{path}/weaknesses"


def ledger_questions(stack):
    yield "/ledger/v1/entries?preferences=true&limit=1000"
    yield "/ledger/v1/changes"
    yield "/ledger/v1/exceptions"
    yield "/ledger/v1/keys"
    for agent in story.AGENTS:
        for topic in ("live", "timeline", "unreviewed"):
            yield f"/ledger/v1/agents/{agent}/{topic}"


def user_questions():
    yield "/preferences/v1/agents/support/skills"
    for user in story.USERS:
        path = f"/preferences/v1/agents/support/users/{quote(user, safe='')}"
        yield f"{path}/context?task={quote(story.TASK)}&setting=car"
        yield f"{path}/preferences?ended=true"
        yield f"{path}/skills"
        yield path


def questions(stack):
    """Requests that change nothing, as the arguments of `Stack.request`."""
    for agent in story.AGENTS:
        yield from (("reviewer", "GET", path) for path in gate_questions(stack, agent))
    yield from (("reviewer", "GET", path) for path in proposer_questions(stack))
    yield from (("auditor", "GET", path) for path in ledger_questions(stack))
    yield from (("agent", "GET", path) for path in user_questions())
    for user, domain in (("ann", "coffee"), ("ann", "rides"), ("bo", "coffee")):
        path = f"/preferences/v1/agents/support/users/{user}/skills/choose"
        yield "agent", "POST", path, {"query": "The usual, please", "domain": domain}


def record(stack, archive):
    with stack:
        story.write_project(stack.terminal.folder)
        stack.start()
        story.tell(stack)
        requests = list(questions(stack))
        for request in requests:  # a context puts its question to the user only once
            stack.request(*request)
        stack.settle()
        stack.command("auditor", "ledger", "export", stack.folder / "export")
        stack.command("auditor", "ledger", "report", stack.folder / "pack")
        answers = [{"request": request, "answer": stack.request(*request)} for request in requests]
        (stack.folder / "answers.json").write_text(json.dumps(answers))
    stack.pack(archive)


def main(target):
    target.mkdir()
    chooser.record(target)
    scratch = Path(tempfile.mkdtemp(prefix="terret-"))
    record(Embedded(scratch / "sqlite"), target / "sqlite.tar.xz")
    with Postgres() as postgres:
        record(Deployed(scratch / "postgresql", postgres), target / "postgresql.tar.xz")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
