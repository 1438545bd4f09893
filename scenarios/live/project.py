"""The requests that a run makes of a Label Studio project, and a way to follow its tasks."""

import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from xml.etree import ElementTree

from poolstream.agents import InputError
from poolstream.agents.rules.extras import require

TOKEN = "LABEL_STUDIO_API_KEY"
DENIED = (401, 403, 404)
"""The statuses of a wrong token or a missing project."""

_ADDRESS = re.compile(r"(https?://[^/@?#\s]+(?:/[^?#\s]*?)?)/projects/(\d+)(?:[/?#].*)?")
_VARIABLE = re.compile(r"\$(\w+)")
_CONTROLS = ("Choices", "Rating", "Number", "Taxonomy")
_LATE_SECONDS = 60
"""A change may be saved so long after the time that it bears."""
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


class RequestError(Exception):
    """A request failed.

    Attributes:
        status: The status of the reply, if one came.
        is_own: Whether the reply is Label Studio's own, and not a proxy's page.
    """

    def __init__(self, message: str, status: int | None = None, *, is_own: bool = False):
        super().__init__(message)
        self.status = status
        self.is_own = is_own


class Overview(NamedTuple):
    """A project as it stands.

    Attributes:
        question: The name of its one question.
        variables: The tag that shows each variable of a task.
        choices: What each choice is shown as, by the alias that an annotation has for it.
        task_count: How many tasks it has, of any run.
    """

    question: str
    variables: dict[str, str]
    choices: dict[str, str]
    task_count: int


class Project:
    """A project at an address. No error that leaves here holds the token."""

    def __init__(self, address: str):
        found = _ADDRESS.fullmatch(address.strip())
        if found is None:
            raise InputError(
                "label_studio: give the project's address, like http://localhost:8080/projects/1,"
                " with no name or password in it"
            )
        self._base = found[1]
        self._number = int(found[2])
        self.address = f"{self._base}/projects/{self._number}"
        self._token = os.environ.get(TOKEN, "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise InputError(f"set {TOKEN} to the access token from Label Studio's account page")
        self._sdk = require("label_studio_sdk", "label-studio")
        self._client: Any = None
        self._question = ""

    def overview(self) -> Overview:
        """The project as it stands. A question that is added later is ignored."""
        project = self._ask(lambda client: client.projects.get(self._number))
        controls = project.parsed_label_config or {}
        names = [name for name, control in controls.items() if control["type"] in _CONTROLS]
        if len(names) == 1:
            self._question = names[0]
        if self._question not in names:
            raise InputError(
                f"{self.address} must ask one question of the kinds {', '.join(_CONTROLS)}, and it"
                f" asks {len(names)}"
            )
        variables = {}
        for tag in ElementTree.fromstring(project.label_config.strip()).iter():
            for name in _VARIABLE.findall(tag.get("value", "")):
                variables[name] = tag.tag
        attributes = controls[self._question].get("labels_attrs", {})
        choices = {alias: choice.get("value", alias) for alias, choice in attributes.items()}
        return Overview(self._question, variables, choices, project.task_number)

    def tasks(self, changed_since: datetime, after_id: int) -> tuple[list[Any], bool]:
        """A page of tasks in order of id, and whether more follow."""
        since = changed_since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        limits = [("updated_at", "Datetime", since), ("id", "Number", after_id)]
        items = [
            {"filter": f"filter:tasks:{name}", "operator": "greater", "type": kind, "value": value}
            for name, kind, value in limits
        ]
        query = {"ordering": ["tasks:id"], "filters": {"conjunction": "and", "items": items}}
        options = {"project": self._number, "query": json.dumps(query), "resolve_uri": False}
        page = self._ask(lambda client: client.tasks.list(**options))
        return page.items, page.response.total > len(page.items)

    def add(self, data: dict[str, Any]) -> int:
        """Make a new task, and return its id."""
        return int(
            self._ask(lambda client: client.tasks.create(project=self._number, data=data)).id
        )

    def _ask(self, request: Callable[[Any], Any]) -> Any:
        try:
            if self._client is None:  # The SDK's own retries could create a task twice.
                self._client = self._sdk.LabelStudio(
                    base_url=self._base, api_key=self._token, timeout=30, max_retries=0
                )
            return request(self._client)
        except Exception as error:
            status = getattr(error, "status_code", None)
            body = getattr(error, "body", None)
            is_own = isinstance(body, dict) and "detail" in body
            if isinstance(body, dict):
                body = body.get("validation_errors") or body.get("detail")
            cause = f"status {status}, {body}" if status else f"{type(error).__name__}: {error}"
            cause = " ".join(cause.replace(self._token, "...").split())
            raise RequestError(cause[:200], status, is_own=is_own) from None


class Changes:
    """Follows a project's tasks. The first reading gives them all, and later ones what changed.

    A reading goes by id and not by page number, so a deletion hides no task from it, and after a
    failed request it goes on where it was. It asks for what is newer than the newest change. Once
    a minute it also looks back, for changes that were saved late.

    Attributes:
        ids: Of the tasks that it has seen.
    """

    def __init__(self, project: Project):
        self.ids: set[int] = set()
        self._project = project
        self._newest = _EVER
        self._newest_seen = 0.0
        """When the newest change came. This and the other seconds are by the monotonic clock."""
        self._settled = _EVER
        """Every change up to this time has been read."""
        self._looked_back = -math.inf
        self._since = _EVER
        self._after_id = 0
        """How far an unfinished reading has got."""

    def look_back(self) -> None:
        """Make the next reading find changes that were saved late."""
        self._looked_back = -math.inf
        self._after_id = 0

    def read(self) -> Iterator[list[Any]]:
        """Pages of tasks that have changed."""
        if not self._after_id:
            self._since = self._newest
            if time.monotonic() > self._looked_back + _LATE_SECONDS:
                self._since = self._settled
                self._looked_back = time.monotonic()
        has_more = True
        while has_more:
            tasks, has_more = self._project.tasks(self._since, self._after_id)
            yield tasks
            for task in tasks:
                self._note(task)
        self._after_id = 0
        if self._since == self._settled and self._newest > _EVER:
            # When the reading began, the server's clock was at least so far past the newest change.
            lead = self._looked_back - self._newest_seen
            self._settled = self._newest + timedelta(seconds=min(lead - _LATE_SECONDS, 0))

    def _note(self, task: Any) -> None:
        self.ids.add(task.id)
        self._after_id = task.id
        if moment(task.updated_at) > self._newest:
            self._newest = moment(task.updated_at)
            self._newest_seen = time.monotonic()


def moment(time: Any) -> datetime:
    """A time from the SDK, which parses some and leaves others as text."""
    return time if isinstance(time, datetime) else datetime.fromisoformat(time)
