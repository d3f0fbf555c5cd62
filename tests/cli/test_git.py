"""A project in a folder of a git repository."""

import pytest

from terret import harness
from terret.api.gate.changes import Change
from terret.errors import Invalid
from terret.model import now
from terret_cli.project import git as repository
from terret_cli.render.pull_requests import change_summary
from terret_cli.versions import files_at_ref
from terret_trials.harness_source import HarnessSource
from tests.support.git import commit_all, git
from tests.trials.support import write

FIRST = {"prompts/a b é.md": "One.\r\n", "prompts/run.sh": "#!/bin/sh\n"}


@pytest.fixture(params=[(), ("prompts",)], ids=["folder", "patterns"])
def source(tmp_path, request):
    harness.write(FIRST, tmp_path / "bots/one")
    commit_all(write(tmp_path, {"README.md": ""}), "First")
    return HarnessSource(tmp_path / "bots/one", request.param)


def test_a_ref_means_the_harness_where_head_left_it(tmp_path, source):
    git(tmp_path, "branch", "mine")
    commit_all(write(source.root, {"prompts/later.md": ""}).parents[1], "Main moves on")
    git(tmp_path, "switch", "--quiet", "mine")
    write(source.root, {"prompts/a b é.md": "Two."})
    assert files_at_ref(source, "main") == FIRST
    assert files_at_ref(source, "--all") is None
    assert repository.describe_commit(source).endswith("-dirty")


def test_a_branch_gets_a_commit_for_each_patch_and_leaves_the_checkout_alone(tmp_path, source):
    second = FIRST | {"prompts/a b é.md": "Two. \r\n"}
    third = second | {"prompts/run.sh": "#!/bin/sh\ntrue\n"}
    steps = [(FIRST, second), (second, third)]
    commits = [repository.Commit("Edit", harness.diff(old, new, "bots/one/")) for old, new in steps]
    made = repository.create_branch(source.root, "result", commits)
    assert [repository.read_harness(source, commit) for commit in made] == [second, third]
    assert git(tmp_path, "status", "--short", "--branch") == "## main"
    with pytest.raises(Invalid, match="already exists"):
        repository.create_branch(source.root, "result", commits)


@pytest.mark.parametrize("decision", ["rejected", "inconclusive"])
def test_a_summary_tells_an_author_no_more_than_the_gate_would(decision):
    change = Change(id="1", kind="proposal", state="closed", at=now(), authors=[], summary="Edit")
    for_author = change.model_copy(update={"decision": "not accepted"})
    for_reviewer = change.model_copy(
        update={"decision": decision, "reason": "Worse.", "evidence": {"gain": -1}}
    )
    assert change_summary(for_reviewer) == change_summary(for_author)
