"""A profile's home, apart from its database."""

import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from random import Random

from pydantic import JsonValue

from harness.cache import copy_file, require_space
from harness.errors import UsageError
from harness.packs.hermes.world.config import config_text
from harness.packs.hermes.world.given import Filling, HermesGiven
from harness.packs.hermes.world.providers import provider_data, provider_settings
from harness.programs.files import write_files
from harness.world.texts import lines, passage

_BLOCK_BYTES = 2**20
_SECOND_DATABASE = "response_store.db"
_SKILL = "---\nname: garden-notes\ndescription: Keeps my notes.\n---\n"
_RESPONSES = """
CREATE TABLE responses (response_id TEXT PRIMARY KEY, data TEXT NOT NULL, accessed_at REAL NOT NULL);
CREATE TABLE conversations (name TEXT PRIMARY KEY, response_id TEXT NOT NULL);
"""


def write_home(home: Path, given: HermesGiven, random: Random) -> None:
    home.mkdir(mode=0o700, parents=True)
    for name in ("cron", "logs", "memories", "sessions", "skills"):
        (home / name).mkdir(mode=0o700)
    settings: dict[str, JsonValue] = provider_settings(given.provider) if given.provider else {}
    private = {
        "config.yaml": config_text(settings | given.config),
        ".env": f"# Made-up values.\nNOTES_SYNC_TOKEN=synthetic-{random.getrandbits(96):024x}\n",
    }
    write_files(home, private, mode=0o600)
    _write_changing_state(home, random, 2)
    files = {
        "SOUL.md": f"# Soul\n\n{passage(random, 'reasoning', 400)}\n",
        "memories/MEMORY.md": "\n§\n".join(passage(random, kind, 160) for kind in ("en_US", "fr_FR", "ja_JP")),
        "memories/USER.md": f"Name: {random.choice(lines('names'))}\n§\n{passage(random, 'en_US', 160)}",
        "skills/garden-notes/SKILL.md": _SKILL + passage(random, "en_US", 160),
    }
    write_files(home, {"skills/garden-notes/scripts/tidy.sh": "#!/bin/sh\nsort -u notes.txt\n"}, mode=0o755)
    write_files(home, files | (provider_data(given.provider, random) if given.provider else {}))


def fill_folder(root: Path, name: str, filling: Filling, random: Random) -> None:
    folder = root / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise UsageError(f"given.folders: {name} clashes with a file that the world has") from error
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    count, size = filling.files - len(sizes), max(filling.size - sum(sizes), 0)
    require_space(folder, size)
    for number in range(count):
        share = size // count + (number < size % count)
        with (folder / f"made-up-{number}.txt").open("wb") as file:
            for start in range(0, share, _BLOCK_BYTES):
                length = min(share - start, _BLOCK_BYTES)
                file.write(random.randbytes(length // 2 + 1).hex().encode()[:length])


def _write_changing_state(folder: Path, random: Random, count: int) -> None:
    """What a snapshot has in an older version, so that a restore which skips one of them is seen."""
    for name in ("cron", "pairing"):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    # Paused, so that a real gateway runs none of them.
    paused = {"schedule": {"kind": "interval", "minutes": 1440}, "enabled": False, "state": "paused"}
    jobs = [
        {"id": f"{random.getrandbits(48):012x}", "prompt": passage(random, "en_US", 60), **paused} for _ in range(count)
    ]
    users = {str(random.getrandbits(30)): {"user_name": random.choice(lines("names"))} for _ in range(count)}
    documents = {
        "auth.json": {"version": 1, "providers": {"notes-sync": {"token": f"synthetic-{random.getrandbits(96):024x}"}}},
        "cron/jobs.json": {"jobs": jobs},
        "pairing/telegram-approved.json": users,
    }
    write_files(folder, {name: json.dumps(each, indent=2) for name, each in documents.items()}, mode=0o600)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(_RESPONSES)
        rows = [
            (f"resp_{number}", json.dumps({"text": passage(random, "en_US", 80)}), number)
            for number in range(3 * count)
        ]
        with connection:
            connection.executemany("INSERT INTO responses VALUES (?, ?, ?)", rows)
            connection.execute("INSERT INTO conversations VALUES ('garden', 'resp_0')")
        (folder / _SECOND_DATABASE).write_bytes(connection.serialize())
    (folder / _SECOND_DATABASE).chmod(0o600)


def new_snapshot_folder(home: Path, label: str | None, taken: float) -> Path:
    """Two snapshots of the same age and label are taken a second apart."""
    while True:
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(taken))
        folder = home / "state-snapshots" / (f"{stamp}-{label}" if label else stamp)
        if not folder.exists():
            folder.mkdir(parents=True)
            return folder
        taken -= 1


def finish_snapshot(folder: Path, home: Path, label: str | None, taken: float) -> None:
    """Adds the home's other state and a manifest to a folder that has its database, and dates them all."""
    for name in ("config.yaml", ".env"):
        copy_file(home / name, folder / name, mode=0o600)
    _write_changing_state(folder, Random(f"snapshot {label}"), 1)
    sizes = {
        path.relative_to(folder).as_posix(): path.stat().st_size for path in sorted(folder.rglob("*")) if path.is_file()
    }
    manifest = {
        "id": folder.name,
        "timestamp": folder.name.removesuffix(f"-{label}"),
        "label": label,
        "file_count": len(sizes),
        "total_size": sum(sizes.values()),
        "files": sizes,
    }
    write_files(folder, {"manifest.json": json.dumps(manifest, indent=2)})
    for path in (*folder.rglob("*"), folder):
        os.utime(path, (taken, taken))
