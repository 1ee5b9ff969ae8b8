"""Files that both build the work and run the tests. The agent's version is taken if it differs only in the build."""

import posixpath
import re

from fairtrial.grading.command_line import CHECKS, CommandLine

_VITE_CONFIGURATION = re.compile(r"vite(st)?\.config\.\w+")
_PATH_IMPORT = re.compile(r"""(?m)^import [^;\n]* from ["'](node:)?(path|url)["'];?""")
_RESOLVE = re.compile(r"\bresolve\s*:\s*\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}")
_ASSIGNMENT = re.compile(r"(\w+)\s*[:+?]*=(?!.*\$[({](eval|shell))")
_RULE = re.compile(r"([^\s:=#][^:=\n]*):(?![^\n]*=)")
_MAKES_OWN_VARIABLE = re.compile(r"SHELL|\w*PATH|MAKE\w*|(PYTEST|PYTHON|NODE|GO|CARGO|RUST|LD_)\w*")


def is_build_file(path: str, command: CommandLine) -> bool:
    return path in command.makefiles or bool(_VITE_CONFIGURATION.fullmatch(posixpath.basename(path)))


def tests_alike(path: str, ours: bytes, theirs: bytes, command: CommandLine) -> bool:
    our_text, their_text = ours.decode(errors="replace"), theirs.decode(errors="replace")
    if path in command.makefiles:
        return _testing_part(our_text, command) == _testing_part(their_text, command)
    return _without_aliases(our_text) == _without_aliases(their_text)


def _without_aliases(text: str) -> str:
    """An alias that concerns the tests or their libraries is no part of the build."""
    for block in _RESOLVE.findall(text):
        if not re.search(r"(?i)test|spec|chai|expect|assert|mock|fixture|helper|node:|=>|function", block):
            text = text.replace(block, "")
    return re.sub(r"[\s,;]", "", _PATH_IMPORT.sub("", text))


def _testing_part(makefile: str, command: CommandLine) -> list[str]:
    """All but the rules that build, and the variables that only they use."""
    text = re.sub(r"(?m)^ *(#.*)?\n", "", makefile.replace("\\\n", " ") + "\n")
    scripts = [posixpath.basename(path) for path in command.own_files - command.makefiles]
    kept, variables, is_first = [], [], True
    for block in re.findall(r"(?m)^.+\n(?:\t.*\n)*", text):
        if block.startswith(".PHONY"):
            continue
        if assignment := _ASSIGNMENT.match(block):
            variables.append((assignment[1], block))
        elif (rule := _RULE.match(block)) and not block.startswith((".", "$(eval", "$(shell")):
            is_goal = not command.make_goals.isdisjoint(rule[1].split()) or (is_first and "" in command.make_goals)
            is_first = False
            if is_goal or CHECKS.search(block) or any(script in block for script in scripts):
                kept.append(block)
        else:
            kept.append(block)
    while True:
        used = set(re.findall(r"\$[({](\w+)", "".join(kept)))
        found = [each for each in variables if each[0] in used or _MAKES_OWN_VARIABLE.fullmatch(each[0])]
        if not found:
            return kept
        kept += [block for _, block in found]
        variables = [each for each in variables if each not in found]
