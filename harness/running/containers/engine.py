"""Containers that run as an ordinary user, with the default seccomp profile and no network."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException
from docker.models.containers import Container
from docker.types import Mount
from requests import RequestException

from harness.errors import CannotJudge, UsageError
from harness.history_cache import unpack_result
from harness.programs.checkouts import repository_folders
from harness.running.containers.image import archive, image_for
from harness.running.suite.items import Task
from harness.targets.choice import Choice, target_file
from harness.targets.load import TARGETS
from harness.verdicts import CaseResult

PYTHON = "/harness/venv/bin/python"
_IMAGE_USER = 10001
_REMOVAL_SECONDS = 60
_REQUEST = "/harness/request.json"


@dataclass(frozen=True)
class Engine:
    client: docker.DockerClient
    image: str
    user: str
    mounts: Sequence[Mount]

    @contextmanager
    def container(
        self, *arguments: str, mounts: Sequence[Mount] = (), files: dict[str, bytes] | None = None, online: bool = False
    ) -> Iterator[Container]:
        """Creates a container that runs Python, without starting it. It is removed after the block."""
        container = self.client.containers.create(
            self.image,
            entrypoint=[PYTHON],
            command=list(arguments),
            user=self.user,
            network_mode="default" if online else "none",
            mounts=[*self.mounts, *mounts],
            cap_drop=["ALL"],
            auto_remove=True,
        )
        try:
            container.put_archive("/", archive({path.lstrip("/"): data for path, data in (files or {}).items()}))
            yield container
        finally:
            try:
                container.remove(force=True)
            except APIError:
                # It has ended, and the engine is removing it or has done so. Until then, its volumes are in use.
                with suppress(RequestException):
                    container.wait(condition="removed", timeout=_REMOVAL_SECONDS)

    def run_tasks(
        self,
        tasks: Sequence[Task],
        *,
        workers: int,
        on_result: Callable[[Task, CaseResult], None],
        mounts: Sequence[Mount] = (),
        files: dict[str, bytes] | None = None,
    ) -> list[CaseResult]:
        """Like `harness.running.suite.session.run_tasks`."""
        results: dict[int, CaseResult] = {}
        ending = "the container ended early"
        request = {"tasks": [task.to_json() for task in tasks], "workers": workers}
        try:
            for message in self.ask(request, mounts=mounts, files=files):
                results[message["index"]] = unpack_result(message["result"])
                on_result(tasks[message["index"]], results[message["index"]])
        except CannotJudge as error:
            ending = str(error)
        return [results.get(index) or task.jobs[0].unknown(ending) for index, task in enumerate(tasks)]

    def ask(
        self, request: object, *, files: dict[str, bytes] | None = None, **options: Any
    ) -> Iterator[dict[str, Any]]:
        """Sends a request to `harness.running.containers.inside`, and yields each answer as it comes."""
        files = {**(files or {}), _REQUEST: json.dumps(request).encode()}
        with self.container("-m", "harness.running.containers.inside", _REQUEST, files=files, **options) as container:
            output: Any = container.attach(stream=True, demux=True)
            container.start()
            pending = last_words = b""
            for printed, complaint in output:
                last_words = (last_words + (complaint or b""))[-2000:]
                *lines, pending = (pending + (printed or b"")).split(b"\n")
                for message in map(json.loads, lines):
                    if "error" in message:
                        raise (UsageError if message["is_usage"] else CannotJudge)(f"in Docker: {message['error']}")
                    if "done" in message:
                        return
                    yield message
        raise CannotJudge(f"the container ended early. {last_words.decode(errors='replace')}".strip())


@contextmanager
def engine_for(choice: Choice) -> Iterator[Engine]:
    """Gives an engine whose image is built, and in which the target is installed."""
    if choice.python:
        raise UsageError("--python names an interpreter of this machine, so it cannot go with --docker")
    # The user's own id can read the user's files. Root gets the image's user, since cases need an ordinary one.
    user, group = (os.getuid(), os.getgid()) if os.getuid() else (_IMAGE_USER, _IMAGE_USER)
    mounts = [Mount("/harness/cache", f"hermes-harness-cache-{user}"), *_shared_with(choice)]
    try:
        client = docker.from_env()
    except DockerException as error:
        raise CannotJudge(f"no Docker engine answers; start one, or set DOCKER_HOST ({error})") from None
    try:
        with closing(client):
            engine = Engine(client, image_for(client), f"{user}:{group}", mounts)
            if choice.checkout or target_file(choice.target).requirement:
                # Installing needs the network, so it has a container of its own, in which no case runs.
                list(engine.ask({"install": asdict(choice)}, online=True))
            yield engine
    except (DockerException, RequestException) as error:
        raise CannotJudge(f"Docker failed: {error}") from error


def _shared_with(choice: Choice) -> list[Mount]:
    """Returns read-only mounts at the same paths, so that plans and commands mean the same on both sides."""
    name = choice.target.partition("==")[0]
    for option, path in (("--checkout", choice.checkout), ("--exe", choice.exe)):
        if path and not os.path.exists(path):
            raise UsageError(f"{option} {path}: there is no such file or folder")
    paths = {choice.checkout, choice.exe, None if name in TARGETS else str(Path(name).parent)}
    if choice.checkout:
        paths.update(map(str, repository_folders(Path(choice.checkout))))
    return [Mount(path, path, type="bind", read_only=True) for path in sorted(filter(None, paths))]
