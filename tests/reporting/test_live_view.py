"""The live view, in a real terminal."""

import re

import pytest
from support.screen import Screen

HELD = """
    import logging, subprocess, warnings
    logging.basicConfig()

    async def agent(prompt, ctx):
        if prompt == "noisy":
            print("a print")
            logging.warning("a log")
            warnings.warn("a warning")
            subprocess.run(["echo", "a child"])
        while not Path("go").exists():
            time.sleep(0.05) if prompt == "blocking" else await asyncio.sleep(0.05)

    @evaluate("a rather long name for an evaluation that would never fit a narrow terminal", agent=function(agent))
    async def _(c):
        expect((await c.send(os.environ.get("PROMPT", ""))).stop).to_equal("end")
"""


@pytest.fixture
def held(project):
    project.evals(HELD)
    return project


@pytest.mark.parametrize("prompt", ["long", "blocking"])
def test_it_keeps_moving_during_a_call(held, prompt):
    screen, spinners = Screen(held, "run", env={"PROMPT": prompt}), set()
    screen.wait_for(lambda text: spinners.update(re.findall(r"(?m)^(.) agent ", text)) or len(spinners) >= 4)
    held.write("go", "")
    lines = screen.finish(0)
    assert [line.split()[0] for line in lines] == ["plan", "pass", "1"]
    assert not screen.screen.cursor.hidden


def test_logs_stay_above_it_and_attempts_stay_apart(held):
    screen = Screen(held, "run", "--runs", 2, columns=200, env={"PROMPT": "noisy"})
    lines = screen.wait_for(lambda text: text.count("a child") == 2 and text.count(" agent ") == 2)
    assert "0/2" in lines[-3]
    assert [line[-2:] for line in lines[-2:]] == ["#1", "#2"]
    held.write("go", "")
    final = "\n".join(screen.finish(0))
    assert [final.count(text) for text in ("#1] a print", "#2] WARNING:root:a log", "a child", "0/2")] == [1, 1, 2, 0]
    assert "UserWarning" in final.replace("\n", "")


def test_it_fits_60_columns_and_200_attempts(held):
    screen = Screen(held, "run", "--runs", 200, "--concurrency", 200, columns=60, rows=15)
    screen.wait_for(lambda text: "+189 more running" in text)
    frames = len(screen.raw)
    lines = screen.wait_for(lambda text: len(screen.raw) > frames + 4000 and "+189 more running" in text)
    assert [line.rpartition("#")[2] for line in lines[-12:-1]] == [str(n) for n in range(1, 12)]
    assert sum("0/200" in line for line in lines) == 1
    screen.type("\x03")
    assert "200 cancelled" in "\n".join(screen.finish(130))
    assert not screen.screen.cursor.hidden


@pytest.mark.parametrize(
    ("arguments", "env", "animated", "coloured"),
    [
        ([], {"CI": "true"}, False, True),
        ([], {"CLAUDECODE": "1"}, False, False),
        ([], {"NO_COLOR": "1"}, False, False),
        (["--no-color", "--ui", "live"], {}, False, False),
        (["--color"], {"NO_COLOR": "1"}, True, True),
        (["--ui", "live"], {"FAIRTRIAL_UI": "plain"}, True, True),
    ],
)
def test_colour_and_animation(held, arguments, env, animated, coloured):
    held.write("go", "")
    screen = Screen(held, "run", *arguments, env=env)
    screen.finish(0)
    assert (b"\x1b[?25l" in screen.raw, b"\x1b[32m" in screen.raw) == (animated, coloured)


def test_a_suite_shows_its_steps_and_real_phases(project):
    project.copy_example("shop")
    held = '    while not __import__("os").path.exists("go"):\n        pass\n    wanted ='
    project.edit("src/shop/evals.py", "    wanted =", held)
    screen = Screen(project, "app", "run")
    screen.wait_for(lambda text: re.search("say 'I want the shirt'\n.*0/1.*\n. judging .* choose-blue", text))
    project.write("go", "")
    assert "suite direct-orders  passed · 1 of 1 passed" in screen.finish(0)
