"""Packages on a project's path, laid out as an installer leaves them."""

import shutil
import textwrap
import tomllib

from support.needs import REPO


def _register(project, name, version, entry_points):
    site = project.root.parent / "site-packages"
    project.env["PYTHONPATH"] = str(site)
    info = site / f"{name.replace('-', '_')}.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, entries in entry_points.items():
        lines += [f"[{group}]", *(f"{key} = {value}" for key, value in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return site


def install_example(project, version=None):
    """Returns the folder of its modules."""
    example = REPO / "examples" / "plugin"
    declared = tomllib.loads((example / "pyproject.toml").read_text())["project"]
    site = _register(project, declared["name"], version or declared["version"], declared["entry-points"])
    shutil.copytree(example / "src", site, dirs_exist_ok=True)
    return site / "fairtrial_tiny"


def install(project, name, source, agents=(), sandboxes=()):
    """One module. Each agent and sandbox is its function of the same name."""
    groups = {"fairtrial.agents": agents, "fairtrial.sandboxes": sandboxes}
    entry_points = {group: {each: f"{name}:{each}" for each in names} for group, names in groups.items()}
    (_register(project, name, "2.0", entry_points) / f"{name}.py").write_text(textwrap.dedent(source))
