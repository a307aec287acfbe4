"""An ordinary user's case runs in a user namespace, whose first process has every capability."""

import multiprocessing
import os
import select
import signal
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from harness.backends.linux import kernel
from harness.backends.linux.isolation import isolated, namespaces
from harness.backends.linux.tracer import Tracer

NOBODY, SET_DUMPABLE = 65534, 4


def become_ordinary():
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        kernel.prctl(SET_DUMPABLE, 1)
    namespaces.cache_clear()


def look_at_an_actor():
    """An actor is forked and loads no program, so the kernel takes nothing from it."""

    def act():
        os.write(1, b"ready")
        signal.pause()

    reader, writer = os.pipe()
    stdio = (os.open(os.devnull, os.O_RDONLY), writer, writer)
    heard = bytearray()

    def has_spoken():
        if select.select([reader], [], [], 0)[0]:
            heard.extend(os.read(reader, 4096))
        return bool(heard)

    with Tracer([]) as tracer:
        actor = tracer.launch("actor", act, cwd=Path("/"), stdio=stdio)
        assert tracer.run_until(has_spoken, 60)
        command = ["sh", "-c", f"readlink /proc/{actor.pid}/fd/0; grep CapPrm /proc/{actor.pid}/status"]
        target = tracer.run("target", command, cwd=Path("/"), environment={"PATH": os.defpath}, stdio=stdio)
        assert tracer.run_until(lambda: target.status is not None, 60)
    return os.read(reader, 4096).decode().split()


def in_a_case():
    return isolated(look_at_an_actor) if namespaces()[0] else namespaces()[1]


def test_the_target_can_see_an_actors_files_and_the_actor_has_no_privilege():
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), become_ordinary) as pool:
        seen = pool.submit(in_a_case).result()
    if isinstance(seen, str):
        pytest.skip(seen)
    assert seen == ["/dev/null", "CapPrm:", "0000000000000000"]
