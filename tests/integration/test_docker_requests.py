"""What the harness asks of Docker, with a stand-in for the engine."""

from unittest.mock import Mock

import pytest
from docker.errors import APIError, NotFound

from harness.programs.files import write_files
from harness.programs.git import git
from harness.running.containers import engine
from harness.targets.choice import Choice


@pytest.mark.parametrize(
    ("checkout", "also"),
    [("main", []), ("main/app", ["main"]), ("linked", ["main/.git"]), ("linked/app", ["linked", "main/.git"])],
)
def test_a_checkout_comes_with_its_repository(tmp_path, monkeypatch, checkout, also):
    write_files(tmp_path, {"main/app/file": ""})
    for command in ("init", "add .", "commit -m First", "worktree add ../linked"):
        git(tmp_path / "main", *command.split())
    monkeypatch.setattr(engine.docker, "from_env", Mock())
    monkeypatch.setattr(engine, "image_for", Mock())
    monkeypatch.setattr(engine.Engine, "ask", Mock(return_value=[]))
    with engine.engine_for(Choice(target="hermes", checkout=str(tmp_path / checkout))) as made:
        shared = {mount["Source"]: mount["ReadOnly"] for mount in made.mounts if mount["Type"] == "bind"}
    assert shared == {str(tmp_path / name): True for name in [checkout, *also]}


@pytest.mark.parametrize("ending", [None, NotFound("no such container")])
def test_a_container_that_is_removing_itself_is_awaited(ending):
    with engine.Engine(Mock(), "image", "1:1", []).container() as container:
        container.remove.side_effect = APIError("removal is already in progress")
        container.wait.side_effect = ending
    assert container.wait.call_args.kwargs["condition"] == "removed"
