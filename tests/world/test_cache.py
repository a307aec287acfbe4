import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cache import cached, copy_file, copy_tree, require_space
from harness.errors import CannotJudge, UsageError


@pytest.fixture(autouse=True)
def empty_cache(private_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE", str(tmp_path / "cache"))


def fill(folder):
    (folder / "data").write_bytes(os.urandom(100_000))


def use(key):
    with cached("test", key, fill) as folder:
        return folder


def test_an_entry_is_built_once_for_each_key():
    first = (use(1) / "data").read_bytes()
    assert (use(1) / "data").read_bytes() == first
    assert (use(2) / "data").read_bytes() != first


def test_the_least_recently_used_entry_goes_first(monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE_SIZE", "250KB")
    first, second = use(1), use(2)
    for folder in (first, second):
        os.utime(folder.parent / "complete", (1, 1))
    use(1)
    third = use(3)
    assert [folder.exists() for folder in (first, second, third)] == [True, False, True]


def test_an_entry_in_use_is_not_evicted(monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE_SIZE", "1")
    with cached("test", 1, fill) as held:
        use(2)
        assert (held / "data").exists()
    use(3)
    assert not held.exists()


def test_workers_share_one_build():
    builds = []

    def read(_):
        with cached("test", 1, lambda folder: builds.append(fill(folder))) as folder:
            return (folder / "data").read_bytes()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(read, range(16)))) == 1
    assert len(builds) == 1


def test_workers_that_evict_each_other_never_see_a_partial_entry(monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE_SIZE", "1")

    def read(number):
        with cached("test", number % 3, fill) as folder:
            return len((folder / "data").read_bytes())

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(read, range(300))) == {100_000}


def test_an_eviction_spares_the_entry_that_another_worker_makes_in_its_place(monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE_SIZE", "1")
    entry, rmdir = use(1).parent, os.rmdir

    def remove_and_make_again(path, **options):
        rmdir(path, **options)
        if str(path) == str(entry):
            monkeypatch.setattr(os, "rmdir", rmdir)
            entry.mkdir()
            (entry / "builder").touch()

    monkeypatch.setattr(os, "rmdir", remove_and_make_again)
    use(2)
    assert os.listdir(entry) == ["builder"]


@pytest.mark.parametrize("next_key", [1, 2])
def test_what_a_killed_builder_left_is_cleared(tmp_path, next_key):
    code = """
import os
from harness.cache import cached
def build(folder):
    (folder / "half").touch()
    os.kill(os.getpid(), 9)
cached("test", 1, build).__enter__()
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert list(tmp_path.rglob("half"))
    assert (use(next_key) / "data").exists()
    assert not list(tmp_path.rglob("half"))


def test_a_full_disk_cannot_be_judged_and_leaves_no_entry():
    def overflow(folder):
        (folder / "half").touch()
        with open("/dev/full", "wb", buffering=0) as full:
            full.write(b"x")

    with pytest.raises(CannotJudge, match="is full"), cached("test", 1, overflow):
        pass
    assert [path.name for path in use(1).iterdir()] == ["data"]


def test_space_is_checked_in_advance(tmp_path):
    with pytest.raises(CannotJudge, match="MB are needed"):
        require_space(tmp_path, 2**60)


def test_bad_settings_are_named(tmp_path, monkeypatch):
    (tmp_path / "cache").touch()
    with pytest.raises(CannotJudge, match="HERMES_HARNESS_CACHE"):
        use(1)
    monkeypatch.setenv("HERMES_HARNESS_CACHE_SIZE", "plenty")
    with pytest.raises(UsageError, match="HERMES_HARNESS_CACHE_SIZE"):
        use(1)


def test_a_copied_tree_is_independent_and_keeps_modes_times_and_links(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    (source / "bin").mkdir(parents=True)
    (source / "bin/run").write_text("one")
    (source / "bin/run").chmod(0o700)
    os.utime(source / "bin/run", (5, 5))
    (source / "link").symlink_to("bin")
    copy_tree(source, copy)
    status = (copy / "bin/run").stat()
    assert (status.st_mode & 0o777, status.st_mtime, status.st_nlink) == (0o700, 5, 1)
    assert os.readlink(copy / "link") == "bin"


def test_a_copy_never_overwrites(tmp_path):
    fill(tmp_path)
    copy_file(tmp_path / "data", tmp_path / "copy")
    with pytest.raises(FileExistsError):
        copy_file(__file__, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "data").read_bytes()
