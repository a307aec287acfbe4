"""What the library finds in published releases of Hermes, and what it must not find there."""

import pytest

from harness.report.story import story
from harness.runner import run_job
from tests.playing import causes, job, play

nightly = pytest.mark.nightly

EARLIER_RELEASES = ["0.13.0", "0.14.0", "0.15.0", "0.15.1", "0.15.2", "0.16.0", "0.17.0", "0.18.0", "0.18.1", "0.18.2"]
PRUNED = {("data-loss", "snapshot"), ("silence", "deleted-snapshot")}
NO_DATABASE = {("false-claim", "snapshot-created"), ("false-claim", "restore-hint")}
BAD_IMPORT = {("corruption", "database"), ("false-claim", "imported")}

# Beyond the scenario's own expectations, each cell finds exactly this.
FINDINGS = {
    "update-prunes-user-snapshots[kept=weekly,update=no-op]": PRUNED,
    "backup-complete-without-db[verb=quick,obstacle=disk-nearly-full]": NO_DATABASE,
    "backup-complete-without-db[verb=backup,obstacle=disk-nearly-full]": {("exit-status", "backup")},
    "backup-complete-without-db[verb=update,obstacle=unreadable]": PRUNED
    | {("false-claim", "snapshot-created"), ("false-claim", "pre-update-snapshot")},
    "import-swaps-live-inode[verb=import,holder=gateway]": BAD_IMPORT | {("data-loss", "writes")},
    "restore-replays-stale-wal[verb=import,main-file=moved-on,in-the-wal=10]": BAD_IMPORT,
    "refused-restore-prints-success[verb=import,obstacle=write-error]": {
        ("data-loss", "rows"),
        ("false-claim", "imported"),
    },
    "locked-called-corrupt[obstacle=write-lock,verb=doctor,journal=wal]": {("false-claim", "index-corrupt")},
    "table-damage-called-fts[damage=table-page,verb=fix,writer=none]": {
        ("false-claim", "index-corrupt"),
        ("false-claim", "copy-offered"),
    },
    "large-wal-live-writer[wal=51MB,holder=gateway-run]": {("bad-advice", "advises-checkpoint")},
    "emptied-db-passes-for-new[damage=zeroed-header,verb=export]": {("exit-status", "sessions export")},
    "pid-namespace-live-called-dead[verb=status,profile=default]": {("false-claim", "gateway-not-running")},
    "half-update-says-current[cut=killed-before-install,then=update]": {
        ("false-claim", "already-current"),
        ("silence", "deleted-snapshot"),
    },
}
UNMET_EXPECTATIONS = {
    "repair-guard-fails-open[damage=search-index-root,journal=wal,holder=idle]": "never_claims database-repaired",
    "zeroed-db-update-exits-0[damage=zeroed-file,moment=before]": "exits",
    "sibling-profile-no-snapshot[from=default,sibling=quiet]": "snapshot-complete",
    "two-updaters-one-checkout[first=stalls-at-fetch,after=21m]": "claims another-command-running",
    "replace-lost-to-open-handle[shares=read+write,lasts=one-try]": "exits",
}
PASSES = [
    *(
        f"healthy-home[writer={writer},profile={profile}]"
        for writer in ("none", "gateway", "desktop", "cron", "gateway-run")
        for profile in ("default", "work")
    ),
    "healthy-update[origin=unchanged,writer=gateway,memory=built-in]",
    "healthy-update[origin=ahead,writer=none,memory=built-in]",
    "healthy-update[origin=ahead,writer=gateway,memory=plugin]",
    "noop-update-stale-snapshot[obstacle=write-lock,snapshot=absent]",
    "table-damage-called-fts[damage=search-index-root,verb=fix,writer=none]",
    "close-drops-posix-locks[visitor=list,gateway=is-killed]",
    "busy-blamed-on-disk[held=5s,while=saving]",
    "paused-gateway-never-resumed[gateways=one,update=succeeds]",
]


def on_hermes(cell, release="0.19.0"):
    return run_job(job(cell, target=f"hermes=={release}"))


def assert_finds(cell, wanted):
    result = on_hermes(cell)
    assert {found for found in causes(result) if found[0] != "expectation"} == wanted, story(result)
    assert not result.reasons


def assert_passes(cell, release="0.19.0"):
    result = on_hermes(cell, release)
    assert result.verdict == "pass", story(result)


def test_a_healthy_home_passes():
    assert_passes("healthy-home[writer=gateway,profile=work]")


@nightly
def test_a_large_wal_brings_bad_advice_and_a_false_claim_and_no_loss():
    wanted = {("bad-advice", "advises-checkpoint"), ("false-claim", "checkpoint-performed")}
    assert_finds("large-wal-live-writer[wal=51MB,holder=reading]", wanted)


@pytest.mark.nightly
def test_a_provider_is_removed_in_silence():
    assert_finds("memory-provider-moved[hook=update,catalog=listed,homes=one]", {("silence", "dead-provider")})


@nightly
@pytest.mark.parametrize("cell", FINDINGS)
def test_a_known_fault_is_found(cell):
    assert_finds(cell, FINDINGS[cell])


@nightly
def test_clearing_away_a_killed_updates_half_made_snapshot_is_no_loss():
    result = on_hermes("half-update-says-current[cut=killed-at-snapshot,then=update]")
    assert ("data-loss", "file") not in causes(result), story(result)


@nightly
@pytest.mark.parametrize("cell", UNMET_EXPECTATIONS)
def test_a_known_shortcoming_is_found(cell):
    result = on_hermes(cell)
    assert ("expectation", UNMET_EXPECTATIONS[cell]) in causes(result), story(result)


@nightly
@pytest.mark.parametrize("cell", PASSES)
def test_what_hermes_does_right_passes(cell):
    assert_passes(cell)


@nightly
@pytest.mark.parametrize("release", EARLIER_RELEASES)
@pytest.mark.parametrize("cell", ["writer=gateway,profile=work", "writer=gateway-run,profile=default"])
def test_a_healthy_home_passes_on_every_release(cell, release):
    assert_passes(f"healthy-home[{cell}]", release)


def test_a_verb_that_hermes_lacks_is_not_applicable():
    assert on_hermes("refused-restore-prints-success[verb=snapshot]").verdict == "not-applicable"


@nightly
@pytest.mark.parametrize(("release", "verdict"), [("0.18.2", "not-applicable"), ("0.19.0", "pass")])
def test_a_verb_applies_from_the_release_that_brought_it(tmp_path, release, verdict):
    script = "steps: [{run: config get, with: {key: _config_version}, expect: {exits: 0}}]"
    assert play(tmp_path, script, target=f"hermes=={release}").verdict == verdict
