"""The quick tier on a Hermes source tree, warm, beside another commit of the harness.

    python benchmarks/hermes.py TREE REVISION [CASE...] [--rounds N] [--warm] [--out DIR]

Both play the scenario files of REVISION, so the cases are the same step for step, and neither plays one that REVISION
finds not applicable. REVISION gets a virtual environment of its own, with the versions that it pins. A first round,
which does not count, fills the cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import Cost, measure, report

REPOSITORY = Path(__file__).parents[1]


def install(revision: str, folder: Path) -> Path:
    """Installs a revision, and returns its `hermes-harness`."""
    archive = subprocess.run(["git", "archive", "--end-of-options", revision], cwd=REPOSITORY, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"git cannot export {revision}")
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    uv, pinned = [sys.executable, "-m", "uv", "--quiet"], ["--constraint", "constraints.txt"]
    subprocess.run([*uv, "venv", "--python", sys.executable], cwd=folder, check=True)
    subprocess.run([*uv, "pip", "install", "--python", ".venv", *pinned, "--editable", "."], cwd=folder, check=True)
    return folder / ".venv/bin/hermes-harness"


def selection(library: Path, cases: list[str]) -> list[str]:
    files = {path.stem: path for path in library.rglob("*.yaml")}
    parts = [case.partition("[") for case in cases]
    if unknown := {name for name, _, _ in parts} - files.keys():
        raise SystemExit(f"that revision has no scenario {min(unknown)}")
    return [f"{files[name]}{bracket}{cell}" for name, bracket, cell in parts] or [str(library)]


def play(program: Path, arguments: list[str], out: Path) -> tuple[Cost, dict[str, str]]:
    """Returns the run's cost and each case's verdict. Hermes has faults, so a run that finds some has not failed."""
    results = out / "results.json"
    results.unlink(missing_ok=True)
    cost = measure(program, "run", *arguments, "--out", out, statuses=(0, 1, 3))
    if not results.exists():
        raise SystemExit(f"{program} gave no results")
    return cost, {case["id"]: case["verdict"] for case in json.loads(results.read_text())["cases"]}


def compare_verdicts(ours: dict[str, str], theirs: dict[str, str]) -> None:
    """Compares the two sides' verdicts, since a case that only one played to its end would flatter the other."""
    pairs = {case: (ours.get(case, "absent"), theirs.get(case, "absent")) for case in ours | theirs}
    judged = sum({*pair} <= {"pass", "fail"} for pair in pairs.values())
    print(f"{len(pairs)} cases on {len(os.sched_getaffinity(0))} cores, {judged} judged by both")
    for case, (here, there) in pairs.items():
        if here != there:
            print(f"  {case}: {here} here, {there} there")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tree", metavar="TREE", type=Path, help="a git checkout of Hermes, which is only read")
    parser.add_argument("revision", metavar="REVISION", help="of this repository")
    parser.add_argument("cases", metavar="CASE", nargs="*", help="only these of the quick tier")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--warm", action="store_true", help="an earlier run has filled the cache for both sides")
    parser.add_argument("--out", metavar="DIR", type=Path, help="keep the reports, in DIR/ours and DIR/theirs")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process of either side would compile its harness anew.
    with tempfile.TemporaryDirectory(prefix="hermes-benchmark-") as scratch:
        other = Path(scratch, "other")
        theirs, ours = install(options.revision, other), Path(sys.executable).with_name("hermes-harness")
        library, out = other / "scenarios", options.out or Path(scratch)
        common = ["--tier", "quick", "--target", "hermes", "--checkout", str(options.tree)]
        measure(theirs, "list")  # Compiles the fresh installation.
        rounds = []
        for _ in range(options.rounds + (not options.warm)):
            their_cost, verdicts = play(theirs, [*selection(library, options.cases), *common], out / "theirs")
            verdicts = {case: verdict for case, verdict in verdicts.items() if verdict != "not-applicable"}
            if not verdicts:
                raise SystemExit(f"{options.revision} can play none of those cases")
            our_cost, our_verdicts = play(ours, [*selection(library, list(verdicts)), *common], out / "ours")
            compare_verdicts(our_verdicts, verdicts)
            rounds.append({"this tree": our_cost, options.revision: their_cost})
        report(rounds[-options.rounds :])


if __name__ == "__main__":
    main()
