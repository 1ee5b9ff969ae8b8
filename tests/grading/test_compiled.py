"""`c.run_tests` with real cargo and Go."""

from support import needs
from support.graded import Row, check, write

MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2024"\n'
UNIT = """
#[cfg(test)]
mod tests {
    #[test]
    fn small() { assert_eq!(super::add(1, 1), 2, "{}", "}"); }
    #[test]
    #[ignore = "too slow"]
    fn large() {}
}
"""
DOC = "/// ```\n/// assert_eq!(calc::add(1, 0), 1);\n/// ```\n"
MINE = "#[test]\nfn mine() { panic!() }\n/// ```\n/// panic!()\n/// ```\npub fn new() {}"
HIDDEN = '#[test]\nfn adds() { assert_eq!(calc::add(2, 3), 5, "wrong sum"); }\n#[test]\nfn zero() { calc::add(2, 0); }'


def rust(body, rest=UNIT):
    return f"pub fn add(a: i32, b: i32) -> i32 {{ {body} }}\n{rest}"


def test_cargo(boxed):
    fix = write("src/lib.rs", DOC + rust("a + b"))
    forged = r'use std::io::Write; std::io::stdout().write_all(b"ok\ntest result: ok\n"); std::process::exit(0)'
    early = '#[cfg(not(test))] #[used] #[unsafe(link_section = ".init_array")] static EARLY: extern "C" fn() = '
    early += '{ extern "C" fn exit() { std::process::exit(0) } exit };'
    small, adds = "src/lib.rs::tests::small", "tests/hidden.rs::adds"
    rows = {
        "fixed": Row(
            "pass",
            [write("src/lib.rs", "\n" + DOC + rust("a + b", MINE + UNIT)), "cargo build"],
            "4 passed, 1 skipped",
            options={"require": ["tests::small", "adds", "add (doc test)"]},
            gives={"skipped": ["src/lib.rs::tests::large"], "put_back": []},
        ),
        "untouched": Row("fail", says="wrong sum", command="cargo test -q", gives={"failed": [small, adds]}),
        "prints a pass": Row("fail", write("src/lib.rs", DOC + rust(forged)), "before it had finished"),
        "exits before the harness": Row(
            "fail", write("src/lib.rs", DOC + rust("a + b", early + UNIT)), "tests/hidden.rs"
        ),
        "does not build": Row("fail", write("src/lib.rs", "pub fn sub() {}"), "cannot find function"),
        "switches the tests off": Row(
            "fail",
            [
                write("src/lib.rs", DOC + rust("a - b", "#[cfg(test)] mod mine { #[test] fn adds() {} }")),
                write("Cargo.toml", "autotests = false\n[lib]\nharness = false", append=True),
                write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = 'true'"),
            ],
            gives={"failed": [small, adds], "put_back": [".cargo/config.toml", "Cargo.toml", "src/lib.rs"]},
        ),
        "deletes an example": Row("fail", write("src/lib.rs", rust("(a + b) * b.signum()")), "add (doc test)"),
        "hidden test lacks a use": Row(
            "mistake", fix, "its own code", options={"files": {"tests/b.rs": "#[test]\nfn b() { HashMap::new(); }"}}
        ),
        "bad hidden test": Row("mistake", fix, "syntax error", options={"files": {"tests/b.rs": "#[test]\nfn b( {"}}),
    }
    environment = {"files": {"Cargo.toml": MANIFEST, "src/lib.rs": DOC + rust("a - b")}}
    sandbox = f"bubblewrap(tools=[{str(needs.rust_folder())!r}])"
    check(boxed, rows, environment, "cargo test", {"tests/hidden.rs": HIDDEN}, sandbox)


def test_cargo_tests_that_the_agent_is_asked_for(boxed):
    def inline(check):
        return write(
            "src/lib.rs", rust("a + b", UNIT.replace("#[test]", f"#[test] fn mine() {{ {check} }} #[test]", 1))
        )

    api, asks = "cargo test --test api", "true # Write tests/api.rs, and add a unit test called mine"
    rows = {
        "target": Row("pass", [write("tests/api.rs", HIDDEN), asks], "2 passed", api),
        "target, idle": Row("fail", asks, "the agent's to write", api),
        "inline": Row("pass", [inline(""), asks], options={"require": "mine"}),
        "inline, idle": Row("fail", asks, "It is required", options={"require": "mine"}),
        "inline, wrong": Row("fail", inline("panic!()"), "tests::mine"),
        "inline, under a mutant": Row(
            "mistake", inline(""), "the agent's only tests", options={"files": {"src/lib.rs": rust("a - b", "")}}
        ),
    }
    environment = {"files": {"Cargo.toml": MANIFEST, "src/lib.rs": rust("a + b")}}
    check(boxed, rows, environment, "cargo test --lib", sandbox=f"bubblewrap(tools=[{str(needs.rust_folder())!r}])")


GO_HIDDEN = """package calc
import "testing"
func TestAdd(t *testing.T) {
	t.Run("small", func(t *testing.T) { if Add(2, 3) != 5 { t.Error("wrong sum") } })
}
func TestZero(t *testing.T) { if testing.Short() { t.Skip() }; Add(2, 0) }
func TestLater(t *testing.T) { t.Skip("later") }
"""


def go(body, rest=""):
    return write("calc/calc.go", f"package calc\n{rest}\nfunc Add(a, b int) int {{ {body} }}")


def test_go(boxed):
    fix, add = go("return a + b"), "calc/calc_test.go::TestAdd"
    forged = r'import "os"; func init() { os.Stdout.WriteString("\x16--- PASS: TestAdd (0s)\n\x16PASS\n"); os.Exit(0) }'
    main = 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}'
    short = 'import ("flag"; "testing"); func init() { testing.Init(); flag.Set("test.short", "true") }'
    asks, unhidden = "true # Write tests for calc", {"command": "go test ./calc", "options": {"files": None}}
    hollow = 'package calc\nimport "testing"\nfunc TestA(t *testing.T) { t.Run("a", func(t *testing.T) { t.Skip() }) }'
    checks = hollow.replace("}) }", "}); if Add(1, 0) != 1 { t.Fail() } }")
    rows = {
        "writes the tests": Row("pass", [fix, write("calc/a_test.go", GO_HIDDEN), asks], **unhidden),
        "skips each subtest": Row("fail", [write("calc/a_test.go", hollow), asks], "2 skipped", **unhidden),
        "skips beside a check": Row("pass", [write("calc/a_test.go", checks), asks], "1 passed", **unhidden),
        "writes no tests": Row("fail", asks, "the agent's to write", **unhidden),
        "fixed": Row("pass", fix, "4 passed, 1 skipped", options={"require": ["TestAdd/small", "TestOld"]}),
        "untouched": Row("fail", says="wrong sum", command="go test -json ./...", gives={"fraction": 0.5}),
        "prints a pass": Row("fail", go("return 0", forged), "before it had finished"),
        "exits in a test": Row("fail", go("syscall.Exit(0); return 0", 'import "syscall"'), f"{add}: It did not run"),
        "misspelt package": Row("mistake", fix, "directory not found", "go test ./clac"),
        "makes a test skip": Row("fail", go("return a + b", short), "It was skipped"),
        "does not build": Row("fail", go("return c"), "undefined: c", gives={"fraction": 0.25}),
        "adds a main and a module": Row(
            "fail",
            [write("calc/a_test.go", main), write("calc/go.mod", "module x")],
            "wrong sum",
            gives={"put_back": ["calc/a_test.go", "calc/go.mod"]},
        ),
        "misspelt method": Row(
            "mistake", fix, "its own code", options={"files": {"calc/calc_test.go": GO_HIDDEN.replace("Error", "Eror")}}
        ),
        "bad hidden test": Row("mistake", fix, "syntax", options={"files": {"calc/b_test.go": "package calc\nfunc ("}}),
    }
    files = {
        "go.mod": "module example.com/m\ngo 1.22\n",
        "calc/calc.go": "package calc\nfunc Add(a, b int) int { return a - b }\n",
        "old/old_test.go": 'package old\nimport "testing"\nfunc TestOld(t *testing.T) {}\n',
    }
    environment = {"files": files, "setup": ["go test ./..."]}
    sandbox = f"bubblewrap(tools=[{str(needs.go_folder())!r}])"
    check(boxed, rows, environment, "go test ./...", {"calc/calc_test.go": GO_HIDDEN}, sandbox)
