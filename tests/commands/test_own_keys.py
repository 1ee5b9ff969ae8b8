"""Keys that the project's code loads by itself stay out of the output and the records."""

import pytest

KEY = "made-up-7Qx93kLm20ZpWv81"
LOADS = {
    "as it loads": ("dotenv.load_dotenv('backend/.env')", "os.environ['SEARCH_API_KEY']"),
    "into settings of its own": ("", "dotenv.dotenv_values('backend/.env')['SEARCH_API_KEY']"),
    "from a file that it has rewritten": (
        "Path('backend/.env').write_text('A_KEY=' + Path('vault').read_text())",
        "dotenv.dotenv_values('backend/.env')['A_KEY']",
    ),
    "from a vault": ("", "os.environ.setdefault('SEARCH_TOKEN', Path('vault').read_text())"),
}


@pytest.mark.parametrize("how", LOADS)
def test_a_key_that_the_application_loads_is_masked(project, how):
    loading, key = LOADS[how]
    project.write("backend/.env", "" if "rewritten" in how else f"SEARCH_API_KEY={KEY}\n")
    project.write("vault", KEY)
    project.evals(f"""
        import dotenv
        {loading}

        def agent(prompt):
            raise RuntimeError("rejected: " + {key})

        @evaluate("it", agent=function(agent))
        async def _(c):
            assert await c.send("q")
    """)
    result = project.run("run", code=1)
    assert "rejected: [masked]" in result.out
    assert KEY not in result.out + result.err
    assert not project.files_holding(KEY)


def test_a_template_and_a_fixtures_env_file_are_the_tasks_text(project):
    for name in (".env.example", "test.env"):
        project.write(f"evals/repo/{name}", "SECRET_KEY=change-me-before-use\n")
    project.evals("""
        @evaluate("it", agent=command(["cat", ".env.example"]), environment=Environment("e", files={".": Path("repo")}))
        async def _(c):
            assert Path("evals/repo/.env.example").read_text() and await c.send("q")
    """)
    [attempt] = project.run("run", "--json", code=0).attempts
    assert "change-me-before-use" in attempt["turns"][0]["text"]


def test_the_tail_of_a_shortened_key_is_masked_and_a_placeholder_is_not(project):
    project.write(".env", f"SEARCH_API_KEY={KEY}0f1e2d3c4b5a69788796\nDB_PASSWORD=password\nCACHE_KEY=conversation\n")
    project.evals("""
        import pydantic

        class Settings(pydantic.BaseModel):
            model: str

        def agent(prompt):
            print("password conversation")
            Settings(search_api_key=os.environ["SEARCH_API_KEY"])

        @evaluate("it", agent=function(agent))
        async def _(c):
            assert await c.send("q")
    """)
    result = project.run("run", code=1)
    assert "...[masked]" in result.out
    assert not project.files_holding("3c4b5a69788796")
    assert project.files_holding("password conversation")


@pytest.mark.parametrize("name", ["COSMOS_PRIMARY_KEY", "PAGERDUTY_ROUTING_KEY", "S3_KEY"])
def test_a_real_key_under_a_name_that_data_has_too_is_masked(project, name):
    project.evals(f"""
        @evaluate("it", agent=function(lambda prompt: os.environ["{name}"]))
        async def _(c):
            assert await c.send("q")
    """)
    project.run("run", env={name: KEY}, code=0)
    assert not project.files_holding(KEY)
