"""What tables a database has, and how their rows are identified."""

from dataclasses import dataclass

from harness.rows.sql import Connection, fold, quote

BUILT_IN_COLLATIONS = {"binary", "nocase", "rtrim"}


@dataclass(frozen=True, kw_only=True)
class StoredTable:
    name: str
    source: str
    """How to name it in SQL."""
    columns: tuple[str, ...]
    key: dict[str, str]
    """The primary key's columns, each with the collation of its index."""
    rowid: str | None


def table_kinds(connection: Connection, schema: str) -> dict[str, str]:
    """Returns each table's kind: `table`, `virtual` or `shadow`."""
    connection.run(f"SELECT count(*) FROM {schema}.sqlite_master")  # The pragma hides a damaged schema.
    listed = connection.run("SELECT name, type FROM pragma_table_list WHERE schema = ?", [schema])
    return {name: kind for name, kind in sorted(listed) if kind != "view" and not name.startswith("sqlite_")}


def describe(connection: Connection, schema: str, name: str, kind: str) -> StoredTable:
    described = connection.run("SELECT name, pk, hidden FROM pragma_table_xinfo(?, ?)", [name, schema])
    # 1 is a virtual table's hidden column. 2 is a generated column that stores nothing: it has nothing to lose, but
    # in an attached, later database it may be where a value now comes from.
    skipped = (1, 2) if schema == "main" else (1,)
    columns = tuple(column for column, _, hidden in described if hidden not in skipped)
    key = {column: "binary" for column, position, _ in sorted(described, key=lambda row: row[1]) if position}
    key |= connection.run(
        "SELECT part.name, lower(part.coll) FROM pragma_index_list(?1, ?2) AS list, "
        "pragma_index_xinfo(list.name, ?2) AS part WHERE list.origin = 'pk' AND part.key",
        [name, schema],
    )
    for collation in set(key.values()) - BUILT_IN_COLLATIONS:
        connection.stand_in_collation(collation)
    without_rowid = connection.run(f"PRAGMA {schema}.table_list({quote(name)})")[0][4]
    taken = {fold(column) for column, _, _ in described}
    rowid = (
        None if without_rowid else next((alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken), None)
    )
    if kind == "virtual" and rowid:
        # Its rowid is what other tables know a row by, and VACUUM leaves it alone.
        columns, key = (rowid, *columns), {rowid: "binary"}
    return StoredTable(name=name, source=f"{schema}.{quote(name)}", columns=columns, key=key, rowid=rowid)


def shadow_owner(name: str, kinds: dict[str, str]) -> str | None:
    """Returns the virtual table that keeps its data in this one. Without its module, only the name can tell."""
    prefix = name.rpartition("_")[0]
    return prefix if kinds.get(prefix) == "virtual" and kinds[name] != "virtual" else None
