"""Writes what `--out` receives."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from harness.errors import UsageError
from harness.report.html import html_report
from harness.report.junit import junit_xml
from harness.verdicts import Results

FORMAT = 1


def prepare_folder(folder: Path) -> None:
    """Call it before a run: a bad folder then costs no time, and a run that dies leaves no earlier run's verdict."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("results.json", "junit.xml", "report.html"):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"--out {folder}: {error.strerror}") from error


def file_stem(case_id: str) -> str:
    """Readable, short enough for any file system, and different for each id."""
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", case_id).strip("-")[:120]
    return f"{readable}-{hashlib.sha256(case_id.encode(errors='replace')).hexdigest()[:8]}"


def write_results(results: Results, folder: Path, plans: Mapping[str, Mapping[str, object]]) -> None:
    """Also sets `plan` on each case that has one in `plans`, and brings its history into the folder."""
    prepare_folder(folder)
    try:
        for case in results.cases:
            if case.id in plans:
                case.plan = f"plans/{file_stem(case.id)}.json"
                (folder / "plans").mkdir(exist_ok=True)
                (folder / case.plan).write_text(json.dumps(plans[case.id], indent=2) + "\n")
            if case.history and os.path.isabs(case.history):
                (folder / "histories").mkdir(exist_ok=True)
                source, case.history = case.history, f"histories/{file_stem(case.id)}.jsonl"
                shutil.copyfile(source, folder / case.history)
        (folder / "junit.xml").write_bytes(junit_xml(results, folder))
        (folder / "results.json").write_text(json.dumps({"format": FORMAT, **asdict(results)}, indent=1) + "\n")
        (folder / "report.html").write_text(html_report(results), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"--out {folder}: {error.strerror}") from error
