"""Profiles and `.env`, where the scenarios do not reach."""

import tarfile

import pytest


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeffKEY=old\r\nKEY_2=b\r\n", '\ufeffKEY="a \\"b"\r\nKEY_2=b\r\n'),
        ("export KEY = old  # Mine.\nKEY='twice'", 'export KEY ="a \\"b"  # Mine.\nKEY="a \\"b"'),
        ('PEM="one\nKEY=inside\n"', 'PEM="one\nKEY=inside\n"\nKEY="a \\"b"\n'),
    ],
)
def test_a_variable_is_set_in_its_place(hermes, before, after):
    (hermes.root / ".env").write_bytes(before.encode())
    hermes("config", "set", "KEY", 'a "b').says()
    assert (hermes.root / ".env").read_bytes() == after.encode()
    assert hermes("config", "get", "KEY").says().output == 'a "b\n'


def test_a_profile_in_use_is_neither_renamed_nor_deleted(make):
    hermes = make(profiles=["work"])
    hermes.database = hermes.root / "profiles/work/state.db"
    hermes.hold()
    hermes("profile", "rename", "work", "office").says("is in use", status=1)
    hermes("profile", "delete", "work", "--yes").says("is in use", status=1)
    assert hermes.database.exists()


def test_a_name_cannot_leave_the_folder_of_profiles(hermes):
    hermes("profile", "create", "../skills/new").says("is not a profile name", status=1)


def test_an_export_cannot_replace_a_file_of_the_home(hermes):
    before = hermes.config.read_bytes()
    hermes("profile", "export", "default", "-o", hermes.config).says()
    assert hermes.config.read_bytes() == before
    with tarfile.open(f"{hermes.config}.tar.gz") as archive:
        assert archive.getmember("default/skills/garden-notes/scripts/tidy.sh").mode == 0o700


@pytest.mark.parametrize("has_moved", [False, True])
def test_the_active_profile_is_found_after_a_kill_during_its_rename(make, has_moved):
    hermes = make(profiles=["work"], files={"active_profile": "work\n"})
    hermes("config", "set", "whose", "work").says()
    killed = hermes.stopped_at_rename("work", "profile", "rename", "work", "office", after=has_moved)
    killed.kill()
    killed.wait()
    assert (hermes.root / "profiles/office").exists() == has_moved
    assert hermes("config", "get", "whose") == (0, "work\n")
    # A new profile must not inherit the choice with the old name.
    hermes("profile", "create", "work" if has_moved else "office").says()
    assert (hermes.root / "active_profile").read_text() == ("office\n" if has_moved else "work\n")
    assert not (hermes.root / ".unfinished-rename").exists()
