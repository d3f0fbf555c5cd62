"""Small git repositories."""

import subprocess


def git(folder, *arguments):
    return subprocess.check_output(["git", *map(str, arguments)], cwd=folder, text=True).strip()


def commit_all(folder, message):
    """Commit all that is in a folder, which becomes a repository if it is none."""
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
        git(folder, "config", "user.name", "Ada")
        git(folder, "config", "user.email", "ada@example.com")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)
