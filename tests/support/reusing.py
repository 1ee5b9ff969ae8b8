"""Asking `exp` what it would do, and counting what it does."""

from contextlib import contextmanager


def foreseen(project, *arguments, **options):
    """By evaluation, each attempt's action and reason."""
    plan = project.run("exp", "main", *arguments, "--dry", "--json", code=0, **options).json
    return {
        evaluation["name"]: [
            (each["action"], each["reason"]) for cell in evaluation["cells"] for each in cell["attempts"]
        ]
        for evaluation in plan["evaluations"]
    }


def verbs(project, *arguments, **options):
    return {
        name: " ".join(verb for verb, _ in actions)
        for name, actions in foreseen(project, *arguments, **options).items()
    }


@contextmanager
def edited(project, name, old, new):
    """With no `old`, the whole file is written. It is put back afterwards."""
    path = project.root / name
    before = path.read_bytes() if path.exists() else None
    if old is None:
        project.write(name, new)
    else:
        project.edit(name, old, new)
    yield
    if before is None:
        path.unlink()
    else:
        path.write_bytes(before)
