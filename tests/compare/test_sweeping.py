"""Which of the runs whose calls differ is swept, and against which other."""

from harness.compare.sweeping import rivals_for, telling_first
from harness.compare.trials import Argument, Effect, Trial, TrialResult


def ran(name, *files, altered=1, new_files=0):
    trial = Trial("edit", "home", (Argument("name", (name,)),))
    effect = Effect(frozenset((file, "") for file in files), altered=altered, new_files=new_files)
    return TrialResult(trial, 0, "", {}, frozenset(), {}, (), 1, effect)


def test_a_run_that_makes_no_copy_is_swept_first():
    assert min([ran("kite", "jobs", "jobs.bak"), bare := ran("wren", "jobs")], key=telling_first) == bare


def test_a_run_whose_file_held_something_is_swept_before_one_that_makes_it():
    assert min([ran("kite", "jobs", new_files=1), used := ran("wren", "jobs")], key=telling_first) == used


def test_a_rival_changes_another_thing_in_the_same_file():
    own, rival = ran("kite", "jobs"), ran("wren", "jobs")
    (chosen,) = rivals_for(own, [own, ran("heron", "notes"), ran("plover", "jobs", altered=0), rival], [])
    assert chosen.trial == rival.trial
