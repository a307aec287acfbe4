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


def test_unset_keeps_the_comment_of_the_next_key(hermes):
    hermes.config.write_text("a:\n  b: 1\n# About c.\nc: 2\n")
    hermes("config", "unset", "a").says()
    assert hermes.config.read_text() == "c: 2\n# About c.\n"
