"""A profile's home, apart from its database."""

import json
import os
import time
from pathlib import Path
from random import Random

from pydantic import JsonValue

from harness.cache import copy_file
from harness.packs.hermes.world.config import config_text
from harness.packs.hermes.world.given import HermesGiven
from harness.packs.hermes.world.providers import provider_data, provider_settings
from harness.programs.files import write_files
from harness.world.texts import lines, passage

_PRIVATE_FILES = ("config.yaml", ".env")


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
    files = {
        "SOUL.md": f"# Soul\n\n{passage(random, 'reasoning', 400)}\n",
        "memories/MEMORY.md": "\n§\n".join(passage(random, kind, 160) for kind in ("en_US", "fr_FR", "ja_JP")),
        "memories/USER.md": f"Name: {random.choice(lines('names'))}\n§\n{passage(random, 'en_US', 160)}",
    }
    write_files(home, files | (provider_data(given.provider, random) if given.provider else {}))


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
    """Adds the home's settings and a manifest to a folder that has its database, and dates them all."""
    for name in _PRIVATE_FILES:
        copy_file(home / name, folder / name, mode=0o600)
    sizes = {name: (folder / name).stat().st_size for name in ("state.db", *_PRIVATE_FILES)}
    manifest = {
        "id": folder.name,
        "timestamp": folder.name.removesuffix(f"-{label}"),
        "label": label,
        "file_count": len(sizes),
        "total_size": sum(sizes.values()),
        "files": sizes,
    }
    write_files(folder, {"manifest.json": json.dumps(manifest, indent=2)})
    for path in (*folder.iterdir(), folder):
        os.utime(path, (taken, taken))
