"""A project that is a real git repository."""

import subprocess

from support.project import clean_env


def git(project, *arguments, cwd="."):
    identity = ["-c", "user.name=tester", "-c", "user.email=tester@example.invalid", "-c", "init.defaultBranch=main"]
    command = ["git", *identity, *map(str, arguments)]
    done = subprocess.run(command, cwd=project.root / cwd, env=clean_env(), text=True, capture_output=True, check=True)
    return done.stdout.strip()


def commit(project):
    """Everything, in a repository that is made if need be. Returns the commit."""
    if not (project.root / ".git").exists():
        git(project, "init")
    git(project, "add", "-A")
    git(project, "commit", "--allow-empty", "-m", "A change")
    return git(project, "rev-parse", "HEAD")
