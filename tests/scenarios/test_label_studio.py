"""`select` with Label Studio: against a stand-in for a project, and against the real server.

The real one is started on loopback if POOLSTREAM_LABEL_STUDIO names its `label-studio` command.
"""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from poolstream.agents import First, Live, read_journal
from poolstream.agents.live import Ticket
from poolstream.scenarios.live.label_studio import TOKEN, Courier, Unreachable, task_data
from poolstream.scenarios.schema import Schema
from poolstream.sim.demo import highest
from tests.conftest import COMMAND

SERVER = os.environ.get("POOLSTREAM_LABEL_STUDIO")
SECRET = "0123456789abcdef0123456789abcdef01234567"
CONFIG = """<View><Text name="text" value="$text"/>
<Choices name="topic" toName="text"><Choice value="a"/><Choice value="b"/></Choices></View>"""


def result(*choices):
    names = {"from_name": "topic", "to_name": "text", "type": "choices"}
    return [{**names, "value": {"choices": list(choices)}}]


class Flaky:
    """A project whose first new task is made, though its request fails."""

    def __init__(self):
        self.made = []

    def question(self):
        return "topic", {"text": "Text"}

    def tasks(self, since):
        return self.made

    def add(self, data):
        self.made.append(SimpleNamespace(data=data, annotations=[], updated_at=datetime.now(UTC)))
        if len(self.made) == 1:
            raise Unreachable("timed out")

    def annotate(self, task, day, *choices):
        entry = {"id": day, "updated_at": f"2025-01-0{day}T00:00:00Z", "result": result(*choices)}
        self.made[task].annotations.append({**entry, "was_cancelled": not choices})


def test_a_lost_reply_and_a_restart_repeat_nothing():
    project, said, live = Flaky(), [], Live(First(highest, 5, 3))
    live.offer_many([0.1, 0.2, 0.3])

    def exchange(times):
        courier = Courier(project, said.append, Schema(), every=1)
        for _ in range(times):
            courier.exchange(live)

    exchange(3)
    assert [task.data["text"] for task in project.made] == ["0.1", "0.2", "0.3"]
    project.annotate(0, 1, "a")
    project.annotate(0, 2)
    project.annotate(1, 3)
    project.annotate(2, 4, "a", "b")
    exchange(2)
    live.correct(1, "b")
    exchange(1)
    assert [ticket.state for ticket in live.selections] == ["corrected", "skipped", "open"]
    assert (live.output, len(project.made)) == ([(0.1, "b")], 3)
    assert ["2 labels" in message for message in said] == [False, False, True, True]


def test_a_task_has_what_the_project_shows():
    ticket = Ticket(1, 0, {"body": None, "size": 3}, id="m1")
    data = task_data(ticket, {"body": "Text", "row": "Table"})
    assert data == {"id": "m1", "body": "", "size": 3, "row": ticket.x}


@pytest.mark.parametrize(
    ("options", "token", "message"),
    [
        ("--label-studio http://127.0.0.1/projects/1", SECRET, "--journal"),
        ("--journal j --label-studio http://127.0.0.1/projects/1", "", TOKEN),
        ("--journal j --label-studio http://127.0.0.1/projects/1", f"{SECRET}\nx", TOKEN),
        (f"--journal j --label-studio http://me:{SECRET}@127.0.0.1/projects/1", "", "no name"),
    ],
)
def test_bad_settings_are_refused_before_any_request(cli, monkeypatch, options, token, message):
    monkeypatch.setenv(TOKEN, token)
    said = cli(f"select {options}", status=2, input="").stderr
    assert message in said
    assert SECRET not in said


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.2)
    return value


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address, self._folder = f"http://127.0.0.1:{self.port}", folder
        from label_studio_sdk import LabelStudio

        self.client = LabelStudio(base_url=self.address, api_key=SECRET, max_retries=0)

    def start(self):
        quiet = dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), "")
        quiet |= dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false")
        places = dict.fromkeys(("LABEL_STUDIO_BASE_DATA_DIR", "HOME"), str(self._folder))
        options = (
            f"start --no-browser --internal-host 127.0.0.1 --port {self.port} --user-token {SECRET}"
            " --username test@example.com --password test-password --enable-legacy-api-token"
        )
        self._folder.mkdir(exist_ok=True)
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [SERVER, *options.split()], env=os.environ | quiet | places, stdout=log, stderr=log
            )
        until(self._answers, 400)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, (self._folder / "log").read_text()
        with suppress(Exception):
            return self.client.users.whoami()
        return None


@pytest.fixture
def server(tmp_path):
    if not SERVER:
        pytest.skip("Label Studio is not installed; POOLSTREAM_LABEL_STUDIO names its command")
    server = Server(tmp_path / "server")
    try:
        server.start()
        yield server
    finally:
        server.stop()


def test_a_real_server_labels_skips_and_corrects_while_each_side_restarts(
    server, cli, monkeypatch, request
):
    client = server.client
    project = client.projects.create(title="picks", label_config=CONFIG).id
    address = f"{server.address}/projects/{project}/data?tab=1"
    line = f"select --agent first -m 9 -q 5 --journal job --poll 0.3s --label-studio {address}"
    monkeypatch.setenv(TOKEN, SECRET[::-1])
    refusal = cli(line, status=2, input="").stderr
    assert "status 401" in refusal
    assert SECRET[::-1] not in refusal
    monkeypatch.setenv(TOKEN, SECRET)

    def select():
        with open("out", "a") as out, open("said", "a") as said:
            child = subprocess.Popen(
                [*COMMAND, *line.split()], stdin=subprocess.PIPE, stdout=out, stderr=said
            )
        request.addfinalizer(child.kill)
        return child

    def offer(*numbers):
        for n in numbers:
            child.stdin.write(json.dumps({"x": f"message {n}", "id": n}).encode() + b"\n")
        child.stdin.flush()

    def tasks(count):
        found = sorted(client.tasks.list(project=project), key=lambda task: task.id)
        return found if len(found) >= count else None

    def states():
        return [(ticket.state, ticket.y) for ticket in read_journal("job").tickets]

    child = select()
    offer(1, 2, 3)
    first, second, third = until(lambda: tasks(3))
    label = client.annotations.create(first.id, result=result("a"))
    client.annotations.create(second.id, result=[], was_cancelled=True)
    until(lambda: states() == [("answered", "a"), ("skipped", None), ("open", None)])
    client.annotations.update(label.id, result=result("b"))
    until(lambda: states()[0] == ("corrected", "b"))

    child.kill()
    child.wait()
    label = client.annotations.create(third.id, result=result("a"))
    child = select()
    until(lambda: states()[2] == ("answered", "a"))

    server.stop()
    offer(3, 4, 5)
    until(lambda: len(states()) == 5 and "cannot be reached" in Path("said").read_text())
    child.stdin.close()
    server.start()
    for task in until(lambda: tasks(5))[3:]:
        client.annotations.create(task.id, result=result("b"))
    assert child.wait(60) == 0

    client.annotations.update(label.id, result=result("b"))
    end = json.loads(cli(line, input="").stdout)
    assert end["output"] == [{"x": f"message {n}", "y": "b"} for n in (1, 3, 4, 5)]
    assert [task.data["text"] for task in tasks(5)] == [f"message {n}" for n in range(1, 6)]
    assert read_journal("job").ledger.answers[-1].number == 7
    assert not [p for p in Path().iterdir() if p.is_file() and SECRET.encode() in p.read_bytes()]
