"""What lies behind a link to a folder is the user's data, and no output takes the place of any of it."""

import os
import shutil
import tarfile
import zipfile

import pytest

from tests.reference.driving import tree


def move_out(hermes, name):
    outside = hermes.scratch / name.replace("/", "-")
    (hermes.root / name).rename(outside)
    (hermes.root / name).symlink_to(outside)
    return outside


def test_a_clone_and_an_export_have_a_linked_skill_and_name_what_they_lack(hermes):
    skill = move_out(hermes, "skills/garden-notes")
    wanted = tree(skill)
    (skill / "loop").symlink_to(hermes.root / "skills")
    (hermes.root / "skills/away").symlink_to("unmounted")
    lines = ["Followed the link skills/garden-notes", "Left out: skills/garden-notes/loop", "Left out: skills/away"]
    hermes("profile", "create", "copy", "--clone").says(*lines)
    clone = hermes.root / "profiles/copy/skills/garden-notes"
    assert tree(clone) == wanted and not clone.is_symlink()
    hermes("profile", "export", "default").says(*lines)
    with tarfile.open(hermes.scratch / "default.tar.gz") as archive:
        assert {name: archive.extractfile(f"default/skills/garden-notes/{name}").read() for name in wanted} == wanted


def test_an_archive_has_what_is_behind_a_link_and_puts_it_back(make):
    hermes = make(profiles=["work"], files={"memories/MEMORY.md": "Mine.", "models/large": "Weights."})
    memories, archive = move_out(hermes, "memories"), hermes.scratch / "home.zip"
    move_out(hermes, "profiles/work")
    (hermes.root / "alias").symlink_to("models")
    hermes("backup", "-o", archive).says("Left out: alias")
    with zipfile.ZipFile(archive) as made:
        assert made.read("memories/MEMORY.md") == b"Mine." and "profiles/work/state.db" in made.namelist()
    (memories / "MEMORY.md").write_text("Later.")
    hermes("import", "--force", archive).says()
    assert (memories / "MEMORY.md").read_text() == "Mine." and (hermes.root / "memories").is_symlink()

    good = archive.read_bytes()
    shutil.rmtree(memories)
    (hermes.scratch / "mount-point").mkdir()
    for destination in (memories, hermes.scratch / "mount-point", hermes.root / "models", hermes.root.parent):
        (hermes.root / "memories").unlink()
        (hermes.root / "memories").symlink_to(destination)
        hermes("backup", "-o", archive).says("memories is a link that leads to nothing to archive", status=1)
    hermes("import", "--force", archive).says("through a link", status=1)
    assert archive.read_bytes() == good


def test_an_export_takes_the_place_of_nothing_in_a_home(make):
    mine = ["memories/MEMORY.md", "profiles/work/skills/notes.md", "notes/a.md", "notes.md"]
    hermes = make(profiles=["work"], files=dict.fromkeys(mine, "Mine."))
    behind_a_link = move_out(hermes, "notes") / "a.md"
    os.link(hermes.root / "notes.md", hermes.scratch / "twin")
    (hermes.scratch / "link").symlink_to(hermes.database)
    before = tree(hermes.world.folder)
    for target in (*(hermes.root / name for name in mine[:2]), hermes.wal, behind_a_link, "twin", "link"):
        hermes("sessions", "export", target).says("Refusing", status=1)
    hermes("sessions", "recover", "-o", hermes.wal).says("Refusing", status=1)
    assert tree(hermes.world.folder) == before


@pytest.mark.parametrize(
    ("command", "name"),
    [("sessions export", "a.jsonl"), ("backup -o", "a.zip"), ("profile export default -o", "a.tar.gz")],
)
def test_in_the_home_an_output_replaces_only_an_earlier_one(hermes, command, name):
    target = hermes.root / name
    for _ in range(2):
        hermes(*command.split(), target).says()
    target.write_text("Mine.")
    hermes(*command.split(), target).says("Refusing", status=1)
    assert target.read_text() == "Mine."
