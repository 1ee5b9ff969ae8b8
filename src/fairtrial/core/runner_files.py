"""Which files are tests, and which belong to a test runner, as far as their names and text say."""

import posixpath
import re

_CONFIGURATION = re.compile(
    r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\..+)?|noxfile\.py|\.coveragerc|uv\.toml"
    r"|(jest|vitest|vite|babel|playwright|karma|ava)([.-].+)?\.(config|conf|setup|workspace|projects)\..+"
    r"|(jest|vitest)\.(config|setup|workspace)(\..+)?|setup[-_]?[tT]ests?\..+|tests?[-_.]?[sS]etup\.[cm]?[jt]sx?"
    r"|\.babelrc.*|\.swcrc|\.(mocha|nyc|c8)rc.*|\.npmrc|\.yarnrc.*|\.pnpmfile\..+|node\.config\.json"
    r"|rust-toolchain(\.toml)?|\.rspec|phpunit\.xml.*|junit-platform\.properties"
)
_CONFIGURATION_PATH = re.compile(r"(^|/)(\.cargo/config(\.toml)?|\.config/nextest\.toml|\.mvn/[^/]+\.config)$")
_SUPPORT_FOLDER = re.compile(r"(^|/)(__mocks__|__snapshots__)(/|$)|\.(snap|snapshot|ambr)$")
_DATA_FOLDER = re.compile(r"(^|/)(_*fixtures?_*|test[-_]?data|goldens?|expected|tests?/(.+/)?(data|samples))/")
_RUN_BY_NODE = re.compile(r"(^|/)(test|test-[^/]*|[^/]*[_-]test|test/.*)\.[cm]?[jt]s$")
TEST_FOLDERS = frozenset({"test", "tests", "__tests__", "spec", "specs", "testdata"})
SHARED_FILES = frozenset({"pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml", "go.mod"})
"""These hold much else, so only their part on tests is the runner's."""

PYTHON_RUNNER = re.compile(r"_?pytest(_\w+)?|unittest|pluggy|iniconfig|py|xdist|execnet|fairtrial_\w+")
PYTHON_RUNNER_NEEDS = frozenset({"packaging", "pygments", "exceptiongroup", "tomli"})
NODE_RUNNER = re.compile(r"(jest|vitest)(-.+)?|@(jest|vitest)/.+|(babel|ts)-jest|expect|chai|vite|vite-node|mocha")
PROGRAMS = re.compile(
    r"python[\d.]*|py\.?test|uvx?|poetry|tox|nox|node|np[mx]|pnpm|yarn|jest|vitest|mocha|cargo|rust(c|doc|up)|go"
    r"|make|(ba)?sh|env|activate"
)

_JAVASCRIPT = r"\.[cm]?[jt]sx?"
_LANGUAGES = {".py": "python", ".go": "go", ".rs": "rust", ".java": "jvm", ".kt": "jvm", ".rb": "ruby"}
_TEST_NAME = re.compile(
    rf"(^|/)(test_[^/]*\.py|[^/]*_test\.(py|go)|[^/]*\.(test|spec){_JAVASCRIPT}|[^/]*_(spec|test)\.rb)$"
    rf"|(^|/)(__tests__/.*{_JAVASCRIPT}|tests/[^/]*\.rs|src/test/.*\.(java|kt))$"
)
_POSSIBLE_TEST_NAME = re.compile(
    rf"(^|/)(test[^/]*(\.py|{_JAVASCRIPT})|[^/]*[_-](test|spec){_JAVASCRIPT}|tests?\.rs|(tests?|specs?)/.+\.\w+)$"
)
_SAYS_TEST = re.compile(r"tests?(_.*|\.\w+)|.*[._-](test|spec)s?\.\w+")
_BUILD_FILE = re.compile(r"Makefile|tsconfig.*\.json|pom\.xml|(build|settings)\.gradle(\.kts)?")
_DECLARATIONS = {
    "python": rb"(?m)^\s*(?:async )?def test\w*\(",
    "javascript": rb"(?m)(?:^|[;{])\s*(?:await )?(?:test|it)(?:\.\w+)*\s*\(\s*['\"`\[]",
    "go": rb"(?m)^func Test\w*\(\w+ \*testing\.T\)",
    "rust": rb"#\[(?:\w+::)?test\b",
    "jvm": rb"@(?:Parameterized)?Test\b",
}


def is_configuration(path: str) -> bool:
    return bool(_CONFIGURATION.fullmatch(posixpath.basename(path)) or _CONFIGURATION_PATH.search(path))


def is_support(path: str) -> bool:
    """Mocks and snapshots."""
    return _SUPPORT_FOLDER.search(path) is not None


def is_data(path: str) -> bool:
    """In a folder of what tests read."""
    return _DATA_FOLDER.search(path) is not None


def is_run_by_node(path: str) -> bool:
    """`node --test` runs it, whatever it holds."""
    return _RUN_BY_NODE.search(path) is not None


def language_of(path: str) -> str:
    extension = posixpath.splitext(path)[1]
    return "javascript" if re.fullmatch(_JAVASCRIPT, extension) else _LANGUAGES.get(extension, "")


def has_test_name(path: str) -> bool:
    """A runner would load it as a test, whatever it holds."""
    return _TEST_NAME.search(path) is not None


def may_be_test(path: str) -> bool:
    """It is one if it declares tests. `testing.py` may as well be the code under test."""
    return bool(language_of(path) and _POSSIBLE_TEST_NAME.search(path))


def says_test(name: str) -> bool:
    """A reader would take a file of this name for a test, in any language."""
    return _SAYS_TEST.fullmatch(name) is not None


def is_part_of_a_suite(path: str) -> bool:
    """A test, a file among tests, or the settings that build and run them."""
    for name in path.split("/"):
        if name in TEST_FOLDERS or name in SHARED_FILES or says_test(name) or _BUILD_FILE.fullmatch(name):
            return True
    return is_configuration(path)


def count_tests(path: str, content: bytes) -> int:
    """How many tests the text declares. One with parameters counts once."""
    pattern = _DECLARATIONS.get(language_of(path))
    return len(re.findall(pattern, content)) if pattern else 0


def module_name(path: str) -> str:
    """The name under which Python would import this file from its folder, if any."""
    name = posixpath.basename(path)
    return name.partition(".")[0] if name.endswith((".py", ".pyc", ".so")) else ""
