"""A history of two agents and their users that leaves a little of everything that Terret stores."""

import json
import shutil
import uuid
from pathlib import Path

from tests.support.servers import wait_for

TOPICS = ("refunds", "shipping", "billing", "accounts", "returns", "warranty", "vouchers")
AGENTS = ("support", "other")
USERS = ("ann", "bo", "cy", "di/é", "erased-eve")
ERASED_WORDS = "Always sign off as the Marzipan Lighthouse"
TASK = "status report"
SKILLS = {
    "coffee": {"HouseBrew": "Orders from HouseBrew", "Bean Bar": "Espresso drinks for collection"},
    "rides": {"ZipCab": "Books a taxi", "PedalGo": "Rents a bicycle"},
}
CANARY = "canary = { share = 0.5, margin = 0.2 }"


def write_project(folder):
    shutil.copytree(Path(__file__).with_name("project"), folder, dirs_exist_ok=True)
    for suite, size in (("dev", 42), ("heldout", 70)):
        lines = []
        for number in range(size):
            topic = TOPICS[number % len(TOPICS)]
            question = {"topic": topic, "text": f"Question {number} of the {suite} customers"}
            lines.append(json.dumps({"input": question, "expected": "solved", "slices": [topic]}) + "\n")
        (folder / f"{suite}.jsonl").write_text("".join(lines))


def feedback_event(kind, user, agent="support", **data):
    return {
        "specversion": "1.0",
        "id": uuid.uuid4().hex,
        "source": "story",
        "type": f"terret.feedback.{kind}",
        "data": {"agent": agent, "user": user, **data},
    }


def send(stack, *events):
    stack.post("agent", "/preferences/v1/feedback?wait=true", events)


class Agent:
    """One agent at the gate."""

    def __init__(self, stack, name):
        self.stack = stack
        self.name = name
        self.path = f"/gate/v1/agents/{name}"

    def status(self):
        return self.stack.get("reviewer", self.path)

    def live(self):
        self.stack.settle()
        return self.stack.get("agent", f"/ledger/v1/agents/{self.name}/live")

    def edited(self, **settings):
        """The live files, with these settings turned on or off."""
        files = self.live()["files"]
        for key, value in settings.items():
            old = f"{key} = {json.dumps(not value)}"
            assert old in files["settings.toml"]
            files["settings.toml"] = files["settings.toml"].replace(old, f"{key} = {json.dumps(value)}")
        return files

    def propose(self, files, expected, claim="better"):
        body = {"files": files, "claim": claim, "ref": "PR-7"}
        change = self.decided(self.stack.post("author", f"{self.path}/proposals", body))
        assert change["decision"] == expected, change["reason"]
        return change["id"]

    def decided(self, change):
        while change["state"] in ("queued", "judging"):
            change = self.stack.get("reviewer", f"{self.path}/changes/{change['id']}?wait=20")
        return self.stack.get("reviewer", f"{self.path}/changes/{change['id']}")

    def act(self, action, reason):
        return self.stack.post("reviewer", f"{self.path}/{action}", {"reason": reason})

    def approve(self, change):
        self.act(f"changes/{change}/approve", "Read it.")

    def change_controls(self, old, new):
        self.stack.terminal.edit("terret.toml", old, new)
        return self.stack.command("operator", "apply")["change"]

    def send_outcomes(self, users):
        """Good outcomes of the live version and the canary, from the users with these numbers."""
        status = self.status()
        self.stack.settle()
        versions = (status["live"], status["canary"]["digest"])
        events = [
            feedback_event(
                "outcome", f"user-{user}", self.name, harness=versions[user % 2], score=1, task=TASK
            )
            for user in users
        ]
        send(self.stack, *events)

    def finish_canary(self):
        self.send_outcomes(range(100, 1300))
        wait_for(lambda: self.status()["canary"] is None, 40)

    def run_campaign(self):
        campaigns = f"/proposer/v1/agents/{self.name}/campaigns"
        self.stack.settle()
        campaign = self.stack.post("author", campaigns, {"rounds": 1, "seed": 1})
        while not campaign["stopped"]:
            campaign = self.stack.get("author", f"{campaigns}/latest?wait=20")
        return campaign


def tell(stack):
    stack.command("operator", "apply")
    _other_agent(stack)
    support = Agent(stack, "support")
    _verdicts(support)
    _releases(support)
    _controls(support)
    _preferences(stack)
    _skills(stack)
    _erasures(stack)

    waiting = support.edited(warranty=True, accounts=True)
    support.propose(waiting, "accepted")
    for name, text in waiting.items():
        (stack.terminal.folder / "harness" / name).write_text(text)
    stack.settle()


def _other_agent(stack):
    """It is deterministic. It is left with a running canary and a change of controls that awaits review."""
    terminal = stack.terminal
    original = (terminal.folder / "terret.toml").read_text()
    terminal.edit("terret.toml", '"support"', '"other"')
    terminal.edit("terret.toml", "pinned", "deterministic")
    terminal.edit("terret.toml", "[gate]", f"[gate]\n{CANARY}")
    terminal.edit("harness/settings.toml", "noisy = true", "noisy = false")
    stack.command("operator", "apply")

    other = Agent(stack, "other")
    other.propose(other.edited() | {"prompt.md": "Answer.\n"}, "rejected")
    other.approve(other.propose(other.edited(billing=True, returns=True), "accepted"))
    other.send_outcomes(range(6))
    other.change_controls("[gate]", "[gate]\nbudget_usd = 50")

    (terminal.folder / "terret.toml").write_text(original)
    terminal.edit("harness/settings.toml", "noisy = false", "noisy = true")
    stack.command("operator", "apply")


def _verdicts(agent):
    agent.decided(agent.stack.post("reviewer", f"{agent.path}/pilots"))
    agent.run_campaign()
    agent.approve(agent.status()["awaiting"][-1]["id"])
    agent.propose(agent.edited(), "dropped")
    agent.propose(agent.edited(refunds=False), "rejected")
    agent.propose(agent.edited(malformed=True), "dropped")
    shorter = agent.edited() | {"prompt.md": "Answer the customer.\n"}
    agent.approve(agent.propose(shorter, "accepted", claim="no-worse"))


def _releases(agent):
    declined = agent.propose(agent.edited(accounts=True, returns=True), "accepted")
    agent.act(f"changes/{declined}/decline", "Legal has to see this first.")
    agent.approve(agent.propose(agent.edited(billing=True, accounts=True), "accepted"))
    agent.decided(agent.stack.post("reviewer", f"{agent.path}/rechecks", {}))
    agent.act("rollback", "Customers complain.")
    agent.act("freeze", "The sale begins.")
    agent.act("unfreeze", "The sale is over.")
    urgent = {"files": agent.edited() | {"prompt.md": "Promise no dates.\n"}, "reason": "An incident."}
    agent.approve(agent.stack.post("operator", f"{agent.path}/emergencies", urgent)["id"])
    agent.act("renew", "A new quarter.")


def _controls(agent):
    agent.approve(agent.change_controls("max_runs = 4000", "max_runs = 32"))
    for _ in range(2):  # the second pools its evidence with the first
        agent.propose(agent.edited(accounts=True), "inconclusive")
    with_canary = f"max_runs = 4000\nprotected = {{ refunds = 0.5 }}\n{CANARY}"
    agent.approve(agent.change_controls("max_runs = 32", with_canary))
    agent.propose(agent.edited(shipping=True, returns=True, refunds=False), "rejected")
    agent.approve(agent.propose(agent.edited(shipping=True, returns=True), "accepted"))
    agent.finish_canary()
    agent.approve(agent.change_controls(CANARY, ""))


def _preferences(stack):
    def say(user, text, **data):
        send(stack, feedback_event("message", user, role="user", task=TASK, text=text, **data))

    say("ann", "From now on, keep status reports short.")
    say("ann", "Never use emoji.")
    say("ann", "Forget what I said about emoji.")
    say("ann", "Always use bullets.")
    say("ann", "From now on, always use tables.")
    for number in range(4):
        say("bo", "This sounds too formal.", task_id=f"bo-{number}")
        say("cy", "This is too long.", task_id=f"cy-{number}")
    for number in range(4, 8):
        say("cy", "This is too short.", task_id=f"cy-{number}")
    send(stack, feedback_event("edit", "bo", task="email", before="Done 🎉", after="Done"))
    send(stack, feedback_event("rating", "bo", task="email", score=0.5))

    preferences = "/preferences/v1/agents/support/users/di%2F%C3%A9/preferences"
    stack.post("agent", preferences, {"text": "Call me Dí", "setting": "car"})
    removed = stack.post("agent", preferences, {"aspect": "tone", "value": "formal"})
    stack.request("agent", "DELETE", f"{preferences}/{removed['id']}")


def _skills(stack):
    agent = "/preferences/v1/agents/support"
    stack.request("operator", "PUT", f"{agent}/skills", {"domains": SKILLS})
    for user in ("ann", "bo", "erased-eve"):
        for _ in range(5):
            request = {"query": "Get me a cappuccino", "domain": "coffee"}
            choice = stack.post("agent", f"{agent}/users/{user}/skills/choose", request)
            reward = int(choice["skill"] == "Bean Bar")
            told = {key: choice[key] for key in ("domain", "skill", "receipt")}
            send(stack, feedback_event("skill", user, reward=reward, **told))
    stack.request("agent", "PUT", f"{agent}/users/ann/skills/pin", {"domain": "rides", "skill": "PedalGo"})


def _erasures(stack):
    user = "/preferences/v1/agents/support/users/erased-eve"
    stack.post("agent", f"{user}/preferences", {"text": ERASED_WORDS})
    stack.request("agent", "DELETE", user)
    stack.settle()
    entries = stack.get("auditor", "/ledger/v1/entries?limit=1000")["entries"]
    freeze = next(entry for entry in entries if "The sale begins." in json.dumps(entry))
    stack.post("operator", f"/ledger/v1/entries/{freeze['index']}/erase", {"reason": "It names a plan."})
