import json

import pytest

from harness.packs.hermes.meter import Latencies
from tests.playing import any_program, causes, cli, play


def stressed(out, *arguments):
    done = cli("stress", *arguments, "--out", out)
    return done, json.loads((out / "results.json").read_text())["cases"][0]


@pytest.mark.nightly
def test_a_stress_run_meets_every_event_and_keeps_its_figures_and_history(tmp_path):
    done, case = stressed(tmp_path, "--size", "2MB", "--writers", "3", "--minutes", "0.01")
    assert done.returncode == 0, done.stdout
    names = " ".join(command["name"] for command in case["data"]["commands"])
    assert all(
        event in names for event in ("doctor", "backup --quick", "update (real)", "update (no-op)", "killed", "scanner")
    )
    assert {len(series) for series in case["data"]["series"].values()} == {len(case["data"]["seconds"])}
    assert all(label in done.stdout for label in ("per second", "p99", "longest stall", "largest WAL", "peak memory"))
    records = [json.loads(line) for line in (tmp_path / "history.jsonl").read_text().splitlines()]
    acknowledged = sum(record.get("outcome") == "acknowledged" for record in records)
    assert acknowledged > 500


def test_losing_one_acknowledged_row_fails_a_stress_run(tmp_path):
    done, case = stressed(tmp_path, "--size", "2MB", "--writers", "2", "--minutes", "0.01", "--mutant", "loses-one-row")
    assert done.returncode == 1
    assert ("data-loss", "writes") in {(each["kind"], each["cause"]) for each in case["violations"]}
    # The timeline and the charts share one clock, so each command ends within its band, to the band's rounding.
    data, ends = case["data"], [each["seconds"] for each in case["timeline"] if each["kind"] == "end"]
    assert ends
    for end in ends:
        assert any(each["start"] - 0.01 <= end <= each["end"] + 0.01 for each in data["commands"])
    assert [each["name"].partition(":")[0] for each in data["peaks"]] == ["longest stall", "largest WAL"]
    assert all(0 <= each["start"] <= each["end"] <= data["seconds"][-1] for each in data["peaks"])


@pytest.mark.nightly
@pytest.mark.parametrize(("mutants", "status"), [([], 0), (["--mutant", "loses-one-row"], 1)])
def test_stress_at_the_incidents_size(tmp_path, mutants, status):
    done, _ = stressed(tmp_path, "--size", "1.19GB", "--writers", "8", "--minutes", "1", *mutants)
    assert done.returncode == status, done.stdout


def test_percentiles_are_within_two_percent():
    latencies = Latencies()
    for milliseconds in range(1, 1001):
        latencies.add(milliseconds / 1000)
    assert [latencies.milliseconds_at(at) for at in (0.5, 0.99)] == pytest.approx([500, 990], rel=0.02)


SAVES = {
    "in place": 'text=$(cat notes); echo "$text" > notes',
    "by rename": "cat notes > new && mv new notes",
    "by rename, synced": "cat notes > new && sync new && mv new notes",
}


@pytest.mark.parametrize(
    ("save", "faults", "is_safe"),
    [
        ("in place", "faults: kill", False),
        ("in place", "faults: errno", False),
        ("by rename", "faults: kill", True),
        pytest.param("by rename", "faults: errno", True, marks=pytest.mark.nightly),
        ("by rename", "faults: power, disk: posix", False),
        ("by rename, synced", "faults: power, disk: posix", True),
    ],
)
def test_a_sweep_step_gives_each_state_the_no_loss_check(tmp_path, save, faults, is_safe):
    script = f'given: {{files: {{notes: "kept\\n"}}}}\nsteps: [{{sweep: go, {faults}}}]'
    result = play(tmp_path, script, **any_program(tmp_path, f'cd "$HERMES_HOME" && {SAVES[save]}'))
    assert (result.verdict, ("data-loss", "file") in causes(result)) == ("pass" if is_safe else "fail", not is_safe)
    assert result.states >= 2


SERVED = 'serve: "touch ../../up; sleep 99", ready: "rm ../../up"'


@pytest.mark.parametrize(
    ("script", "options", "found"),
    [
        pytest.param("echo 1 > a; echo 2 > b", "", None, marks=pytest.mark.nightly),
        ("echo 1 > a; echo 2 > b", "atomic: true", "steps-not-atomic"),
        ("mkdir lock && echo 1 > a && rmdir lock", "rerun: true", "cannot-run-again"),
        pytest.param("echo 1 > a", "rerun: true", None, marks=pytest.mark.nightly),
        ("echo saved key-1; echo key-1 > a", "ack: 'saved (.*)'", "promised-too-early"),
        ("echo key-1 > a; echo saved key-1", f"ack: 'saved (.*)', {SERVED}", None),
        ("echo 1 > a; echo 2 > b", "atomic: true, view: 'cat b; echo end'", None),
        pytest.param("echo 1 > a; echo 2 > b", "atomic: true, recover: [run: go]", None, marks=pytest.mark.nightly),
    ],
)
def test_a_sweep_step_takes_the_commands_options(tmp_path, script, options, found):
    steps = f"steps: [{{sweep: go, {options}}}]"
    result = play(tmp_path, steps, **any_program(tmp_path, f'cd "$HERMES_HOME" && {script}'))
    assert result.verdict == ("fail" if found else "pass"), result.reasons
    assert {violation.cause.partition(":")[0] for violation in result.violations} == ({found} if found else set())


def test_a_sweep_of_a_command_that_changes_nothing_is_unknown(tmp_path):
    assert play(tmp_path, "steps: [sweep: go]", **any_program(tmp_path, "true")).reasons == [
        "`go` changed nothing, so there was no state to sweep"
    ]


@pytest.mark.parametrize("start", [pytest.param("run: gateway run", marks=pytest.mark.nightly), "start: cron"])
def test_what_a_recovery_starts_does_not_outlive_its_state(tmp_path, start):
    sweep = "sweep: config set, with: {key: display.skin, value: %s}, states: 2"
    # A sweep refuses to begin while anything runs.
    result = play(tmp_path, f"steps: [{{{sweep % 'one'}, recover: [{start}]}}, {{{sweep % 'two'}}}]")
    assert result.verdict == "pass", (result.reasons, result.violations)


@pytest.mark.parametrize("fault", [pytest.param("errno", marks=pytest.mark.nightly), "kill"])
@pytest.mark.parametrize(("told", "verdict"), [("a b c", "pass"), ("a b", "fail"), ("b c", "fail")])
def test_a_line_printed_in_one_state_excuses_no_loss_in_another(tmp_path, fault, told, verdict):
    drop = f'drop() {{ rm notes; case "{told}" in *$1*) echo Dropped notes;; esac; exit 1; }}'
    scripts = {
        "errno": "for each in a b c; do echo 1 > $each || drop $each; done",
        "kill": "case $1 in mend) for each in c b a; do [ -e $each ] && drop $each; done;; *) touch a b c;; esac",
    }
    choice = any_program(tmp_path, f'cd "$HERMES_HOME"; {drop}; {scripts[fault]}; true')
    claims = "claims: {dropped: {says: Dropped notes, changes: notes}}"
    (tmp_path / "any.target.yaml").write_text(
        f"name: any\nprogram: any\nverbs: {{go: {{}}, mend: {{arguments: mend}}}}\n{claims}"
    )
    sweep = f"sweep: go, faults: {fault}, recover: [run: mend]" if fault == "kill" else "sweep: go, faults: errno"
    result = play(tmp_path, f'given: {{files: {{notes: "kept\\n"}}}}\nsteps: [{{{sweep}}}]', **choice)
    assert result.verdict == verdict, (result.reasons, result.violations)
    assert {kind for kind, _ in causes(result)} <= {"data-loss"}
