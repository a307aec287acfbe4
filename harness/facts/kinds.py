"""Every fact, by the name that target files and scenarios give it."""

from harness.facts import backups, checkout, database, export, gateway, holders, memory, restore, wal
from harness.facts.base import Fact, Nonsense, Values
from harness.history import Evidence

FACTS: dict[str, Fact] = {
    "count": database.Count(),
    "database-sound": database.State("sound"),
    "database-corrupt": database.State("not-a-database", "table-damaged", "index-damaged", "empty", "missing"),
    "tables-damaged": database.State("table-damaged", "not-a-database"),
    "only-indexes-damaged": database.State("index-damaged"),
    "database-missing": database.State("missing"),
    "database-repaired": database.Repaired(),
    "database-unchanged": database.Unchanged(),
    "database-size": database.FileSize(),
    "rows-intact": database.RowsIntact(),
    "database-unreadable": holders.Unreadable(),
    "database-held": holders.Held(),
    "database-quiet": holders.Quiet(),
    "deleted-file-held": holders.HeldAfterDeletion(),
    "holders-attached": holders.Attached(),
    "wal-size": wal.Size(),
    "wal-merged": wal.Merged(),
    "snapshot-complete": backups.SnapshotComplete(),
    "snapshot-count": backups.SnapshotCount(),
    "snapshot-listed": backups.SnapshotListed(),
    "snapshot-deleted": backups.SnapshotDeleted(),
    "archive-complete": backups.ArchiveComplete(),
    "copy-sound": backups.CopySound(),
    "file-exists": backups.FileExists(present=True),
    "file-absent": backups.FileExists(present=False),
    "exported": export.Exported(),
    "restored": restore.Restored(),
    "not-restored": restore.NotRestored(),
    "files-restored": restore.FilesRestored(),
    "rows-removed": restore.RowsRemoved(),
    "up-to-date": checkout.UpToDate(),
    "install-unchanged": checkout.Unchanged(),
    "version": checkout.Version(),
    "new-commits": checkout.NewCommits(),
    "gateway-running": gateway.Running(lasting=False),
    "gateway-restarted": gateway.Running(lasting=True),
    "gateway-stopped": gateway.Stopped(),
    "another-command-running": gateway.AnotherCommand(),
    "memory-works": memory.Works(),
    "built-in-memory": memory.BuiltIn(),
    "provider-active": memory.Active(),
    "provider-missing": memory.Missing(),
    "plugin-installed": memory.PluginInstalled(),
    "plugin-enabled": memory.PluginEnabled(),
    "catalog-status": memory.CatalogStatus(),
    "setting": memory.Setting(),
}


def contradiction(fact: str, values: Values, evidence: Evidence) -> str | None:
    try:
        return evidence.get("nonsense") or FACTS[fact].contradiction(values, evidence)
    except Nonsense as nonsense:
        return str(nonsense)
