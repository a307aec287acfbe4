import sqlite3
from datetime import date
from functools import cache
from random import Random

import pytest

from harness.disks import FILE_SYSTEMS
from harness.sweep.disk import persistence
from tests.kernel.conformance import Comparison, recordings_of
from tests.kernel.observing import observe
from tests.kernel.programs import PROGRAMS, drawn
from tests.kernel.table import load


@cache
def recordings():
    """A database's bytes depend on SQLite's version, so its programs count only with the table's."""
    same_sqlite = load().sqlite == sqlite3.sqlite_version
    return recordings_of({name: each for name, each in PROGRAMS.items() if same_sqlite or "sqlite" not in name})


def test_the_table_is_of_these_programs():
    assert load().programs == PROGRAMS, "run: ci/kernels renew"


@pytest.mark.parametrize("file_system", FILE_SYSTEMS)
def test_no_state_that_the_kernel_left_is_outside_the_model(file_system):
    assert Comparison(load(), recordings(), file_system).outside == []


@pytest.mark.parametrize(
    ("file_system", "rule", "wrong", "program"),
    [
        ("ext4", "_size_can_lead", lambda *_: False, "append-within-a-block"),
        ("ext4", "_commits_to", lambda model, node, now, *_: now, "save-then-fdatasync"),
        ("xfs", "_commits_to", lambda model, node, now, *_: now, "rename-sync-another-folder"),
        ("xfs", "_landed", persistence.Ext4._landed, "save-careless"),
        ("btrfs", "_waits_for", lambda *_: True, "drawn-3"),
    ],
)
def test_the_table_refutes_a_model_that_promises_too_much(monkeypatch, file_system, rule, wrong, program):
    monkeypatch.setattr(persistence.MODELS[file_system], rule, wrong)
    assert Comparison(load(), {program: recordings()[program]}, file_system).outside


@pytest.mark.nightly
def test_a_kernel_that_is_booted_now_leaves_nothing_outside_the_models(guest_kernel):
    """Each night takes other programs, in other surroundings."""
    seed = date.today().toordinal()
    programs = dict(Random(seed).sample(sorted(PROGRAMS.items()), 4)) | {f"drawn-{seed}": drawn(seed)}
    table, recorded = observe(programs, seed), recordings_of(programs)
    for file_system in FILE_SYSTEMS:
        comparison = Comparison(table, recorded, file_system)
        assert comparison.states >= 2 * len(programs)
        assert comparison.outside == [], f"seed {seed}"
