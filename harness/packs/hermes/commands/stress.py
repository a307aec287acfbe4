"""`hermes-harness stress`: writers at full speed on a large database, while the target does its maintenance."""

import shlex
import shutil

import click

from harness.errors import UsageError
from harness.model import parse_size
from harness.packs.hermes.world.given import HermesGiven
from harness.plans import Job
from harness.runner import run_job
from harness.running.options import minutes_option, seed_option, target_options
from harness.running.reporting import Reporting, reporting_options
from harness.scenario.model import Case
from harness.targets.choice import Choice, resolve
from harness.verdicts import Results
from harness.world.model import WORLDS


@click.command(epilog="Example: hermes-harness stress --size 1.19GB --writers 8 --minutes 1")
@click.option("--size", default="100MB", metavar="S", help="The database's size at the start (default: 100MB).")
@click.option(
    "--writers", type=click.IntRange(1, 64), default=4, metavar="N", help="How many write at once (default: 4)."
)
@click.option(
    "--agents",
    type=click.IntRange(0, 16),
    default=0,
    metavar="N",
    help="How many more write whole turns of the agent, with a scripted model (default: 0).",
)
@minutes_option
@target_options
@seed_option
@reporting_options
def stress(
    size: str, writers: int, agents: int, minutes: float, choice: Choice, seed: int, reporting: Reporting
) -> int:
    """Run writers at full speed, while doctor, backups, updates, kills and sharing violations come by seed.

    Time that the harness spends checking is not counted, and each kind of event happens at least once.
    """
    try:
        size_bytes = parse_size(size)
    except ValueError as error:
        raise UsageError(f"--size: {error}") from error
    if not issubclass(WORLDS[world := resolve(choice).file.world], HermesGiven):
        raise UsageError(f"stress builds a Hermes home, and this target has `world: {world}`")
    script = {
        "given": {"database": {"size": size_bytes}, "origin": "ahead"},
        "steps": [{"stress": f"{minutes * 60:.3f}", "writers": writers, "agents": agents}],
    }
    case = Case(id="stress", scenario="stress", about="", origin="", cell={}, tier="nightly", document=script)
    job = Job(case=case, choice=choice, seed=seed)
    click.echo(f"Building a home with a {size} database, or taking it from the cache", err=True)
    result = run_job(job, keep_history=bool(reporting.out))
    if reporting.out and result.history:
        shutil.move(result.history, reporting.out / "history.jsonl")
        result.history = "history.jsonl"
    options = ["--size", size, "--writers", str(writers), "--minutes", f"{minutes:g}", "--seed", str(seed)]
    options += ["--agents", str(agents)] if agents else []
    result.repeat = shlex.join(["hermes-harness", "stress", *options, *choice.arguments()])
    results = Results(target=choice.target, seed=seed, cases=[result], mutants=list(choice.mutants))
    return reporting.conclude(results, {case.id: job.plan()})
