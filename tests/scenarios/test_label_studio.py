"""`select` with Label Studio: against a stand-in for a project, and against the real server.

The real one is started on loopback if POOLSTREAM_LABEL_STUDIO names its `label-studio` command.
"""

import copy
import itertools
import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from poolstream.agents import First, InputError, Live, read_journal
from poolstream.agents.live import Ticket
from poolstream.scenarios.live.label_studio import Courier, task_data
from poolstream.scenarios.live.project import TOKEN, Changes, Overview, Project, RequestError
from poolstream.scenarios.schema import Schema
from poolstream.sim.demo import highest
from tests.conftest import COMMAND
from tests.readers.reading import load

SERVER = os.environ.get("POOLSTREAM_LABEL_STUDIO")
SECRET = "0123456789abcdef0123456789abcdef01234567"
CONFIG = """<View><Text name="text" value="$text"/>
<Choices name="topic" toName="text"><Choice value="a"/><Choice value="b"/></Choices></View>"""
QUARTERS = [n / 4 for n in range(24)]
ALIASED = """<View><Text name="text" value="$text"/>
<Choices name="topic" toName="text" allowNested="true"><Choice value="Plant" alias="p"/>
<Choice value="Animal" alias="a"><Choice value="Dog" alias="d"/></Choice></Choices></View>"""


def result(*choices):
    names = {"from_name": "topic", "to_name": "text", "type": "choices"}
    return [{**names, "value": {"choices": list(choices)}}]


class StandIn:
    """A project in memory. `refusal` gives the error, if any, for a new task's data."""

    address = "here"

    def __init__(self):
        self.made = []
        self.choices = {}
        self.refusal = lambda data: None
        self.errors = []
        self.pages = 0
        self._ids = itertools.count(1)

    def overview(self):
        return Overview("topic", {"text": "Text"}, self.choices, len(self.made))

    def tasks(self, since, after_id):
        if self.errors and (error := self.errors.pop(0)):
            raise error
        self.pages += 1
        found = [task for task in self.made if task.updated_at > since and task.id > after_id]
        return copy.deepcopy(found[:100]), len(found) > 100

    def add(self, data):
        json.dumps(data, ensure_ascii=False).encode()
        if error := self.refusal(data):
            raise error
        task = SimpleNamespace(id=next(self._ids), data=data, annotations=[], updated_at=now())
        self.made.append(task)
        return task.id

    def annotate(self, task, day, *choices, skip=False):
        entry = {"id": day, "updated_at": f"2025-01-0{day}T00:00:00Z", "result": result(*choices)}
        self.made[task].annotations.append({**entry, "was_cancelled": skip})
        self.made[task].updated_at = now()

    def delete_last_annotation(self, task):
        self.made[task].annotations.pop()
        self.made[task].updated_at = now()


class Flaky(StandIn):
    """Its first new task is made, though the request fails."""

    def add(self, data):
        task = super().add(data)
        if task == 1:
            raise RequestError("timed out")
        return task


def now():
    return datetime.now(UTC)


class Rig:
    """A run that has picked each of some elements, and its courier."""

    def __init__(self, project, xs=(0.1, 0.2, 0.3), classes=()):
        self.project = project
        self.said = []
        self.live = Live(First(highest, 500, 500))
        for x in xs:
            self.live.offer(x)
        self._schema = Schema().with_labels(classes)
        self.restart()

    def restart(self):
        self.courier = Courier(self.project, self.said.append, self._schema, every=1)

    def exchange(self, times=1):
        """Returns each ticket's label, or else its state."""
        for _ in range(times):
            self.courier.exchange(self.live)
        return [t.y if t.answered else str(t.state) for t in self.live.selections]


@pytest.fixture
def rig():
    rig = Rig(StandIn())
    rig.exchange()
    return rig


def texts(project):
    return [task.data["text"] for task in project.made]


def test_a_lost_reply_and_a_restart_repeat_nothing():
    project = Flaky()
    rig = Rig(project)
    rig.exchange(3)
    assert texts(project) == ["0.1", "0.2", "0.3"]
    project.annotate(0, 1, "a")
    project.annotate(0, 2, skip=True)
    project.annotate(1, 3, skip=True)
    project.annotate(2, 4, "a", "b")
    rig.restart()
    rig.exchange(2)
    rig.live.correct(1, "b")
    rig.restart()
    assert rig.exchange() == ["b", "skipped", "open"]
    assert (len(rig.live.ticket(1).answers), len(project.made)) == (2, 3)
    assert ["2 labels" in message for message in rig.said] == [True, True]


@pytest.mark.parametrize("restarts", [False, True])
def test_an_older_label_stands_again_when_the_newer_is_deleted(rig, restarts):
    rig.project.annotate(0, 1, "a")
    assert rig.exchange()[0] == "a"
    for day in (2, 3, 4):
        rig.project.annotate(0, day, "b")
        assert rig.exchange()[0] == "b"
        rig.project.delete_last_annotation(0)
        if restarts:
            rig.restart()
        assert rig.exchange(2)[0] == "a"
    assert len(rig.live.ticket(1).answers) == 7


def test_a_label_whose_only_annotation_is_deleted_is_reported_once(rig):
    rig.project.annotate(0, 1, "a")
    rig.exchange()
    rig.project.delete_last_annotation(0)
    rig.exchange()
    rig.restart()
    assert rig.exchange()[0] == "a"
    assert ["keeps 'a'" in message for message in rig.said] == [True]
    rig.project.annotate(0, 2, "b")
    assert rig.exchange()[0] == "b"


def test_an_empty_annotation_hides_no_label_and_no_skip(rig):
    rig.project.annotate(0, 1, "a")
    rig.project.annotate(1, 2, skip=True)
    for task in range(3):
        rig.project.annotate(task, 3 + task)
    assert rig.exchange() == ["a", "skipped", "open"]
    assert ["0 labels" in message for message in rig.said] == [True]


def test_a_deleted_task_skips_its_ticket_and_takes_no_label_with_it(rig):
    rig.project.annotate(0, 1, "a")
    rig.exchange()
    del rig.project.made[:2]
    rig.project.add({"text": "another's"})  # So that the count of tasks is as before.
    rig.project.add({"text": "another's"})
    assert rig.exchange(2) == ["a", "skipped", "open"]
    assert rig.said == ["Skipped tickets [2], whose tasks were deleted"]
    rig.restart()
    rig.exchange()
    assert len(rig.project.made) == 3


def test_a_copy_of_a_task_counts_with_it(rig):
    rig.project.add(rig.project.made[0].data)
    rig.project.annotate(3, 1, "b")
    rig.project.annotate(0, 2, "a")
    for _ in range(2):
        rig.restart()
        assert rig.exchange()[0] == "a"
    assert (len(rig.live.ticket(1).answers), rig.said) == (1, [])


def test_a_label_that_an_earlier_release_delivered_undoes_no_correction(rig):
    rig.project.annotate(0, 1, "a")
    rig.live.deliver(1, "a", "label-studio 1 2025-01-01T00:00:00+00:00")
    rig.live.correct(1, "b")
    assert rig.exchange()[0] == "b"


@pytest.mark.parametrize(
    ("classes", "choices", "label"),
    [
        ((), {"pos": "Good", "neg": "Bad"}, "Bad"),
        (["Good"], {"pos": "Good", "neg": "Bad"}, "Bad"),
        (["good", "bad"], {"pos": "Good", "neg": "Bad"}, "bad"),
        (["pos"], {"pos": "Good", "neg": "Bad"}, "neg"),
        ([1], {"1": "Good", "0": "Bad"}, 0),
        ([1], {"pos": "1", "neg": "0"}, 0),
    ],
)
def test_a_choice_with_an_alias_is_spelled_as_the_runs_classes_are(classes, choices, label):
    rig = Rig(StandIn(), classes=classes)
    rig.project.choices = choices
    rig.exchange()
    rig.project.annotate(0, 1, list(choices)[1])
    assert rig.exchange()[0] == label


def test_half_an_emoji_is_sent_as_a_question_mark():
    rig = Rig(StandIn(), [{"text": "cut \ud83d", "\ud83d": ["\ud83d"]}, {"text": "whole 😀"}])
    rig.exchange()
    assert (texts(rig.project), rig.said) == (["cut ?", "whole 😀"], [])


@pytest.mark.parametrize("status", [400, 403, 413, 500, None])
def test_a_task_that_cannot_be_sent_is_reported_and_holds_up_nothing(status):
    rig = Rig(StandIn())
    error = RequestError("no room", status)
    rig.project.refusal = lambda data: data["text"] == "0.1" and error
    assert rig.exchange(5) == ["expired", "open", "open"]
    assert texts(rig.project) == ["0.2", "0.3"]
    assert ["refused ticket 1: no room" in message for message in rig.said] == [True]
    assert rig.courier.finish(rig.live) == 1
    rig.project.refusal = lambda data: None
    rig.restart()
    rig.exchange()
    rig.project.annotate(2, 1, "a")
    assert rig.exchange()[0] == "a"


def test_a_project_that_refuses_every_task_does_not_use_up_the_budget():
    rig = Rig(StandIn())
    rig.project.refusal = lambda data: RequestError("no such key", 400)
    assert rig.exchange(2) == ["expired", "open", "open"]
    assert len(rig.said) == 3


@pytest.mark.parametrize("status", [429, 503])
def test_a_short_outage_refuses_no_task(status):
    rig = Rig(StandIn())
    rig.project.refusal = lambda data: RequestError("busy", status)
    rig.exchange(2)
    rig.project.refusal = lambda data: None
    assert rig.exchange() == ["open"] * 3
    assert (len(rig.project.made), rig.courier.finish(rig.live)) == (3, 0)


@pytest.mark.parametrize(("status", "remedy"), [(401, TOKEN), (403, TOKEN), (404, "exists")])
def test_a_revoked_token_or_a_deleted_project_ends_the_run(rig, status, remedy):
    rig.project.errors = [RequestError("a proxy's page", status)]
    rig.exchange()
    assert "cannot be reached" in rig.said[0]
    rig.project.errors = [RequestError("no", status, is_own=True)]
    with pytest.raises(InputError, match=remedy):
        rig.exchange()


def test_select_stops_waiting_when_its_token_is_revoked(cli, monkeypatch):
    project = StandIn()
    project.errors = [None, None, None, *[RequestError("status 401", 401, is_own=True)] * 9]
    monkeypatch.setattr("poolstream.scenarios.live.job.Project", lambda address: project)
    line = "select --agent first -m 2 -q 1 --journal job --label-studio here --poll 0.05s"
    assert f"status 401. Check {TOKEN}" in cli(line, input='{"x": 1}\n', status=2).stderr
    assert [ticket.state for ticket in read_journal("job").tickets] == ["open"]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=1000.0)
    timer = SimpleNamespace(monotonic=lambda: clock.seconds)
    monkeypatch.setattr("poolstream.scenarios.live.project.time", timer)
    return clock


@pytest.fixture
def crowded():
    """A project in which 2,000 tasks have changed at one instant."""
    project = StandIn()
    instant = now()
    for _ in range(2000):
        project.add({})
        project.made[-1].updated_at = instant
    return project


def ids_read(changes):
    return [task.id for page in changes.read() for task in page]


def test_the_cursor_moves_on_after_many_changes_at_once(crowded, clock):
    changes = Changes(crowded)
    counts = []
    for _ in range(100):
        counts.append(len(ids_read(changes)))
        clock.seconds += 5
    assert [count for count in counts if count] == [2000, 2000]  # It looks back once.


def test_a_change_that_was_saved_late_is_found(crowded, clock):
    changes = Changes(crowded)
    for _ in range(3):
        ids_read(changes)
        clock.seconds += 61
    crowded.made[9].updated_at += timedelta(seconds=183)
    assert ids_read(changes) == [10]
    crowded.made[4].updated_at += timedelta(seconds=150)
    clock.seconds += 61
    assert ids_read(changes) == [5, 10]


def test_a_failed_request_loses_no_page_and_a_deletion_hides_no_task(crowded):
    changes = Changes(crowded)
    crowded.errors = [None] * 10 + [RequestError("slow down", 429)]
    with pytest.raises(RequestError):
        ids_read(changes)
    del crowded.made[0]
    assert ids_read(changes) == list(range(1001, 2001))
    assert crowded.pages == 20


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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not SERVER:
        pytest.skip("Label Studio is not installed; POOLSTREAM_LABEL_STUDIO names its command")
    server = Server(tmp_path_factory.mktemp("server"))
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


@pytest.fixture
def real(server, monkeypatch):
    """Makes a project on the real server, and a `Rig` that has sent it its tickets."""
    monkeypatch.setenv(TOKEN, SECRET)

    def make(config, xs):
        number = server.client.projects.create(title="picks", label_config=config).id
        rig = Rig(Project(f"{server.address}/projects/{number}"), [{"text": x} for x in xs])
        rig.exchange()
        rig.number = number
        rig.tasks = sorted(task.id for task in server.client.tasks.list(project=number))
        return rig

    return make


def test_the_journal_follows_a_real_projects_deletions(server, real):
    client = server.client
    rig = real(CONFIG, ["one", "two", "three", "four"])
    for task in rig.tasks[:2]:
        client.annotations.create(task, result=result("a"))
    assert rig.exchange() == ["a", "a", "open", "open"]
    newer = client.annotations.create(rig.tasks[0], result=result("b"))
    assert rig.exchange()[0] == "b"
    client.annotations.delete(newer.id)
    client.annotations.create(rig.tasks[0], result=[])
    assert rig.exchange()[0] == "a"
    for task in rig.tasks[1:3]:
        client.tasks.delete(task)
    assert rig.exchange() == ["a", "a", "skipped", "open"]
    assert rig.said == ["Skipped tickets [3], whose tasks were deleted"]
    client.projects.delete(rig.number)
    with pytest.raises(InputError, match=r"status 404.*project exists"):
        rig.exchange()


def test_a_real_projects_aliases_and_nested_choices(server, real):
    rig = real(ALIASED, ["fern", "pug"])
    server.client.annotations.create(rig.tasks[0], result=result(["p"]))
    server.client.annotations.create(rig.tasks[1], result=result(["a", "d"]))
    assert rig.exchange() == ["Plant", "Animal > Dog"]


def test_a_task_that_a_real_server_refuses_holds_up_no_other(server, real):
    config = CONFIG.replace("<Text", '<HyperText name="page" value="$page"/><Text')
    rig = real(config, [])
    rig.live.offer({"text": "one", "page": ["a list, where the tag takes only text"]})
    rig.live.offer({"text": "cut \ud83d"})
    assert rig.exchange(2) == ["expired", "open"]
    assert ["refused ticket 1: status 400" in message for message in rig.said] == [True]
    (task,) = server.client.tasks.list(project=rig.number)
    assert task.data["text"] == "cut ?"


def test_a_real_project_is_read_page_by_page(server, real):
    rig = real(CONFIG, [])
    server.client.projects.import_tasks(rig.number, request=[{"text": "x"}] * 250)
    changes = Changes(rig.project)
    assert [len(page) for page in changes.read()] == [100, 100, 50]
    assert (len(changes.ids), ids_read(changes)) == (250, [])


@pytest.mark.parametrize(
    ("tag", "values", "labels"),
    [
        ("Number", QUARTERS, QUARTERS),
        ("Rating", [4, 2], [4, 2]),
        ("Taxonomy", [[["a", "d"]], [["p"]]], ["a > d", "p"]),
        ("Choices", [[["a", "d"]], [["p"]]], ["a > d", "p"]),
    ],
)
def test_a_real_projects_exports_agree(server, real, tmp_path, tag, values, labels):
    config = ALIASED.replace("Choices", tag)
    if tag in ("Number", "Rating"):
        config = (
            f'<View><Text name="text" value="$text"/><{tag} name="topic" toName="text"/></View>'
        )
    rig = real(config, [f"this is message n{n} of the day" for n in range(24)])
    for task, value in zip(rig.tasks, itertools.cycle(values)):
        answer = {**result()[0], "type": tag.lower(), "value": {tag.lower(): value}}
        server.client.annotations.create(task, result=[answer])
    for kind in ("JSON", "JSON_MIN", "CSV"):
        path = tmp_path / f"export.{kind[:4].lower()}"
        export = server.client.projects.exports.download_sync(rig.number, export_type=kind)
        path.write_bytes(b"".join(export))
        data = load(str(path), "topic")
        assert (list(data.labels), list(data.values)) == (labels * (24 // len(labels)), ["text"])
