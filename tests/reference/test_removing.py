"""A folder stays within reach if its removal or its new name cannot be synced."""

from harness.report.story import story
from tests.playing import play


def test_an_old_snapshot_does_not_go_in_silence(tmp_path):
    steps = """
given:
  origin: unchanged
  snapshots: [{label: pre-update, age: 3 days}, {label: pre-update, age: 2 days}, {label: pre-update, age: 1 day}]
steps:
  - {inject: errno, code: EIO, call: sync, path: state-snapshots, nth: 2, times: 1}
  - {run: update, expect: {exits: failure}}
  - shell: test $(ls state-snapshots | wc -l) = 4
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_a_profile_is_whole_after_its_deletion_has_failed(tmp_path):
    steps = """
given: {profiles: [work]}
steps:
  - {inject: errno, code: EIO, call: sync, path: profiles, times: 1}
  - {run: profile delete --yes, with: {name: work}, expect: {exits: failure}}
  - shell: test -s profiles/work/state.db
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_the_active_profile_follows_a_rename_that_could_not_be_synced(tmp_path):
    steps = """
given: {profiles: [work], files: {active_profile: work}}
steps:
  - {inject: errno, code: EIO, call: sync, path: profiles, times: 1}
  - run: profile rename
    with: {name: work, to: office}
    changes: [profiles/*, active_profile]
    expect: {exits: failure}
  - shell: test -s profiles/$(cat active_profile)/state.db
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)
