"""Which recorded version a harness on disk or in git is."""

from contextlib import suppress
from typing import Literal, NamedTuple

from terret import harness, run_bits
from terret.api.gate.agents import Status
from terret.errors import Invalid
from terret_cli.api import Api
from terret_cli.console import short
from terret_cli.project import git
from terret_trials.harness_source import HarnessSource

COMMITS_SEARCHED = 30


class GitStanding(NamedTuple):
    """How the harness in git's HEAD compares with the live version."""

    state: Literal["same", "ahead", "behind", "diverged"]
    commits: int | None = None
    """How many commits have changed the harness since it was the live version."""

    def describe(self) -> str:
        """Say so, with what to do about it."""
        match self.state:
            case "same":
                return "Git has the live version."
            case "ahead":
                return (
                    f"Git is ahead of live by {self.commits} commit(s) to the harness. Have them proposed "
                    "and approved or, after a rollback, run `terret pull` and commit."
                )
            case "behind":
                return "Git is behind live. Update this checkout, or run `terret pull` and commit."
            case "diverged":
                return "Git and live have diverged: each has edits that the other lacks."


def recorded_digest(api: Api, files: dict[str, str]) -> str | None:
    """The digest under which the gate knows these files. None if it does not."""
    for digest in digests_of(files):
        if api.gate.status(digest, role="author").known:
            return digest
    return None


def files_at_ref(source: HarnessSource, ref: str | None) -> dict[str, str] | None:
    """The harness where HEAD branched from a git ref. None where `ref` names no commit."""
    commit = git.find_commit(source.root, ref) if ref and ref not in ("best", "live") else None
    return git.read_harness(source, git.branch_point(source.root, commit)) if commit else None


def first_version_files(source: HarnessSource, parent: str) -> dict[str, str] | None:
    """What to register where a project's first command is a proposal: the harness before its edits.

    That is the one at the parent's git ref or, for a harness in place, in HEAD. None stands for that on disk.
    """
    files = files_at_ref(source, parent)
    if files is None and source.patterns:
        with suppress(Invalid):  # it is not committed yet
            return git.read_harness(source, "HEAD")
    return files


def resolve_parent(api: Api, source: HarnessSource, stated: str | None) -> str | None:
    """What to tell the gate for `--parent`: a git ref becomes the digest of the harness there."""
    files = files_at_ref(source, stated)
    if files is None:
        if stated and stated not in ("best", "live") and stated.strip("0123456789abcdef"):
            raise Invalid(f"--parent: {stated!r} is no git ref here, and no version, `live` or `best`.")
        return stated
    digest = recorded_digest(api, files)
    if digest is None:
        raise Invalid(
            f"--parent: where this branch left {stated}, the harness is {short(harness.digest(files))}, "
            "which was never proposed. Propose that first, or have all judged together with `--parent live`."
        )
    return digest


def compare_git_with_live(api: Api, source: HarnessSource, status: Status) -> GitStanding | None:
    """None where git has no harness to compare."""
    with suppress(Invalid):
        head = git.read_harness(source, "HEAD")
        if status.live in digests_of(head):
            return GitStanding("same")
        for count, commit in enumerate(git.harness_commits(source, COMMITS_SEARCHED)):
            with suppress(Invalid):  # an old commit may hold no sound harness
                if status.live in digests_of(git.read_harness(source, commit)):
                    return GitStanding("ahead", count)
        digest = recorded_digest(api, head)
        unreleased = {change.digest for change in status.awaiting}
        return GitStanding("behind" if digest and digest not in unreleased else "diverged")
    return None


def digests_of(files: dict[str, str]) -> list[str]:
    """The names that these files may have as a version: with their run bits, and as Terret 0.1 read them."""
    return list(dict.fromkeys([harness.digest(files), harness.digest(run_bits.on_disk(files))]))
