import pytest

from harness.report.story import story
from tests.playing import causes, executable, play

MODULE = "hermes-agent/venv/lib/*/site-packages/honcho_client.py"


@pytest.mark.parametrize("cut", [f"rm {MODULE}", pytest.param(f"truncate -s 0 {MODULE}", marks=pytest.mark.nightly)])
def test_a_dependency_whose_install_was_cut_short_is_installed_again(tmp_path, cut):
    # The installer's links to its cache would carry the damage there.
    steps = f"""
given: {{origin: unchanged, provider: {{name: honcho, code: gone}}}}
steps:
  - run: agent init
  - shell: "rm -r plugins/honcho; sed -i '' {MODULE}; {cut}"
  - {{run: agent init, changes: hermes-agent/venv/*, expect: {{holds: provider-active}}}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize("mutants", [(), ("trusts-metadata",)])
def test_a_rollback_does_not_call_a_half_removed_package_unchanged(tmp_path, mutants):
    steps = """
given: {origin: ahead}
steps:
  - {inject: errno, as: fault, code: EACCES, call: unlink, path: "hermes-agent/venv/*hermes_wire-1.0*/*"}
  - {run: update, expect: {exits: failure}}
  - lift: fault
  - {run: update, expect: {holds: up-to-date}}
"""
    result = play(tmp_path, steps, mutants=mutants)
    assert result.verdict == ("fail" if mutants else "pass"), story(result)


def test_a_package_that_cannot_be_read_is_not_taken_for_damaged(tmp_path):
    steps = """
given: {origin: unchanged, provider: {name: honcho, code: gone}}
steps:
  - {inject: errno, code: EIO, call: read, path: "hermes-agent/venv/*hermes_clock*/RECORD"}
  - {run: plugins install, with: {source: honcho}, expect: {exits: failure, says: Input/output error}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_an_agent_that_cannot_even_start_its_check_is_judged(tmp_path):
    steps = """
given: {origin: unchanged, provider: {name: honcho, code: gone}}
steps:
  - {inject: errno, code: EIO, call: open, path: active_profile}
  - {run: agent init, expect: {exits: failure}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("call: open, path: plugins", "The dependencies of the plugins were not updated"),
        ("call: sync, path: plugins, nth: 2", "is back, but a power cut could still remove it"),
    ],
)
def test_an_error_after_the_code_has_changed_does_not_cost_the_provider(tmp_path, fault, warning):
    steps = f"""
given: {{origin: ahead, provider: {{name: honcho, code: removed-by-update}}}}
steps:
  - {{inject: errno, code: EIO, {fault}, times: 1}}
  - {{run: update, expect: {{says: "{warning}", holds: provider-active}}}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_a_rollback_that_fails_too_does_not_leave_the_provider_dead_in_silence(tmp_path):
    steps = """
given: {origin: ahead, provider: {name: honcho, code: removed-by-update}}
steps:
  - {inject: errno, code: ENOSPC, call: open, access: write, path: "hermes-agent/p*"}
  - {run: update, expect: {exits: failure, says: "Memory provider 'honcho'"}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize(
    ("rollback", "line"), [("works", "The update is not installed"), ("fails", "Memory provider 'honcho' cannot load")]
)
def test_a_rollback_after_the_install_leaves_the_update_unfinished(tmp_path, rollback, line):
    steps = f"""
given: {{origin: ahead, provider: {{name: honcho, code: removed-by-update}}}}
steps:
  - at: {{runs: "* pip install"}}
    do:
      - {{inject: errno, as: journal, code: ENOSPC, call: write, path: "*unfinished-update*", times: 1}}
      - {'{inject: errno, code: ENOSPC, call: open, access: write, path: "hermes-agent/p*"}' * (rollback == "fails")}
  - {{run: update, expect: {{exits: failure, says: "{line}"}}}}
  - expect: {{shell: "grep -q 'installing.: true' .unfinished-update.json"}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_an_update_is_not_complete_while_a_file_that_it_removes_is_there(tmp_path):
    steps = """
given: {origin: ahead, provider: {name: honcho, code: removed-by-update}}
steps:
  - {inject: errno, code: EACCES, call: unlink, path: "hermes-agent/plugins/*"}
  - {run: update, expect: {exits: failure, says: did not remove all of the old files}}
"""
    result = play(tmp_path, steps)
    assert result.verdict == "pass", story(result)


def test_a_provider_that_is_back_may_not_be_called_impossible_to_install(tmp_path):
    lie = """core "$@"; echo "⚠ Memory provider 'honcho' moved out of core and could not be installed: no reason" """
    steps = "given: {origin: unchanged, provider: {name: honcho, code: gone}}\nsteps: [run: agent init]"
    assert causes(play(tmp_path, steps, exe=executable(tmp_path, lie))) == {("false-claim", "provider-not-installed")}
