"""`fairtrial view` as a server."""

import http.client
import signal
from urllib.parse import urlsplit

from support.project import wait_until


def test_it_answers_only_its_own_pages_and_writes_nothing(project):
    project.evals("evaluate.todo('a')")
    project.run("run", code=0)
    (project.root / ".fairtrial/index.sqlite").unlink()
    before = {path: path.stat().st_mtime_ns for path in project.root.rglob("*")}
    server = project.start("view", "--no-open")
    address = urlsplit(server.stdout.readline().strip())
    assert address.hostname == "127.0.0.1"

    def status(path, method="GET", **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request(method, path, headers=headers)
        return connection.getresponse().status

    top = address.path
    assert [status(top + name) for name in ("", "runs", "trends", "attempts?run=latest")] == [200] * 4
    assert status(top, Host="localhost:9", Origin="http://localhost:9") == 200
    assert {status(path) for path in ("/", "/runs", "//runs", f"{top[:-2]}/runs", f"/x{top}", "/%C3%A9/")} == {403}
    assert status(top, Host="example.com") == status(top, Host="localhost.example.com") == 403
    assert status(top, Origin="http://example.com") == status(top, Origin="null") == 403
    assert {status(f"{top}runs", method) for method in ("POST", "PUT", "DELETE")} == {501}
    bad = ("../plan.json", "run?run=../..", "run", "attempt?run=latest&number=x", "attempts?run=latest&sort=x")
    assert {status(top + name) for name in bad} == {404}

    assert "cannot be used" in project.run("view", "--no-open", "--port", address.port, code=2).err
    assert "No run starts with" in project.run("view", "--no-open", "1999", code=2).err
    server.send_signal(signal.SIGINT)
    assert "Traceback" not in project.finish(server, code=0).err
    assert {path: path.stat().st_mtime_ns for path in project.root.rglob("*")} == before


def test_it_hands_the_address_to_the_browser(project):
    project.evals("evaluate.todo('a')")
    project.run("run", code=0)
    browser = project.write("browser", '#!/bin/sh\necho "$1" > opened\n')
    browser.chmod(0o755)
    address = project.start("view", env={"BROWSER": str(browser)}).stdout.readline().strip()
    assert wait_until(lambda: project.lines("opened")) == [address]
    assert address.endswith(project.runs[0].name)
