"""The rows that one table has lost. In SQL, `b` is a row from before and `a` a row from after.

Rows are compared inside SQLite, and only the lost ones reach Python, so memory does not grow with the data.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from harness.rows.records import KEYS_SHOWN, Change, TableLoss, naming_columns, tally
from harness.rows.sql import Connection, all_of, any_of, fold, joined, quote
from harness.rows.tables import BUILT_IN_COLLATIONS, StoredTable
from harness.rows.wording import describe_values


def compare_table(connection: Connection, before: StoredTable, after: StoredTable | None) -> TableLoss | None:
    loss = tally(before.name, _lost_rows(connection, before, after))
    return loss and replace(loss, total=connection.value(f"SELECT count(*) FROM {before.source}"))


def _lost_rows(connection: Connection, before: StoredTable, after: StoredTable | None) -> Iterator[Change]:
    if after is None:
        for values in connection.stream(f"SELECT {_naming_values(before)} FROM {before.source} AS b"):
            yield Change(_named(before, values))
    elif not before.key:
        if not _same_by_rowid(connection, before, after):
            yield from _lost_from_multiset(connection, before, after, having_null=())
    else:
        yield from _lost_by_key(connection, before, after)
        # Most primary keys admit NULL, any number of times.
        null_key = any_of([f"b.{quote(column)} ISNULL" for column in before.key])
        if connection.value(f"SELECT 1 FROM {before.source} AS b WHERE {null_key} LIMIT 1"):
            yield from _lost_from_multiset(connection, before, after, having_null=list(before.key))


def _lost_by_key(connection: Connection, before: StoredTable, after: StoredTable) -> Iterator[Change]:
    if not _searchable(after, by=before.key):
        after = _indexed_copy(connection, before, after)
    collations = {fold(column): collation for column, collation in after.key.items()}
    # `+` drops the column's affinity and an explicit collation overrides its own, so that after's index is used.
    same_key = all_of([f"a.{quote(c)} = +b.{quote(c)} COLLATE {collations[fold(c)]}" for c in before.key])
    differences = [_differs(column, after) for column in before.columns]
    flags = joined("||", [f"({difference})" for difference in differences])
    query = f"""
        SELECT (SELECT {flags} || '' FROM {after.source} AS a WHERE {same_key}), {_naming_values(before)}
        FROM {before.source} AS b
        WHERE {all_of([f"b.{quote(column)} NOTNULL" for column in before.key])}
        AND NOT EXISTS (SELECT 1 FROM {after.source} AS a WHERE {same_key} AND NOT {any_of(differences)})
    """
    described = 0
    for found, *values in connection.stream(query):
        changed = found and tuple(column for column, flag in zip(before.columns, found, strict=True) if flag == "1")
        change = Change(_named(before, values), changed)
        if changed and described < KEYS_SHOWN:
            described += 1
            change = change._replace(values=_values_of(connection, before, after, same_key, change))
        yield change


def _values_of(connection: Connection, before: StoredTable, after: StoredTable, same_key: str, change: Change) -> str:
    """Describes the changed values. It cannot if the key is not valid text, which cannot be looked up again."""
    key, columns = list(change.name.values()), change.columns or ()
    is_the_row = all_of([f"b.{quote(column)} = ?" for column in change.name])
    old_values = ", ".join(_value("b", column, before) for column in before.columns)
    found_values = ", ".join(_value("a", column, after) for column in columns)
    rows = f"FROM {before.source} AS b, {after.source} AS a WHERE {is_the_row} AND {same_key} LIMIT 1"
    old, found = (connection.run(f"SELECT {values} {rows}", key) for values in (old_values, found_values))
    if not old:
        return ""
    old_row, found_row = dict(zip(before.columns, old[0], strict=True)), dict(zip(columns, found[0], strict=True))
    return describe_values(before.name, old_row, found_row)


def _searchable(table: StoredTable, *, by: Collection[str]) -> bool:
    return set(map(fold, table.key)) == set(map(fold, by)) and set(table.key.values()) <= BUILT_IN_COLLATIONS


def _indexed_copy(connection: Connection, before: StoredTable, after: StoredTable) -> StoredTable:
    """Makes an indexed copy of a table that has lost its key, since each search would otherwise be a scan."""
    copy = quote(f"indexed {before.name}")
    connection.run(f"CREATE TABLE temp.{copy} ({', '.join(map(quote, before.columns))})")
    values = ", ".join(_value("a", column, after) for column in before.columns)
    connection.run(f"INSERT INTO temp.{copy} SELECT {values} FROM {after.source} AS a")
    key = ", ".join(map(quote, before.key))
    connection.run(f"CREATE INDEX temp.{quote(f'key of {before.name}')} ON {copy} ({key})")
    return replace(before, source=f"temp.{copy}", key=dict.fromkeys(before.key, "binary"))


def _same_by_rowid(connection: Connection, before: StoredTable, after: StoredTable) -> bool:
    """Whether every row is still under its old rowid. That is usual, and saves sorting both tables."""
    if not before.rowid or not after.rowid:
        return False
    same = (
        f"a.{after.rowid} = b.{before.rowid} AND NOT {any_of([_differs(column, after) for column in before.columns])}"
    )
    moved = f"SELECT 1 FROM {before.source} AS b WHERE NOT EXISTS (SELECT 1 FROM {after.source} AS a WHERE {same})"
    return connection.value(f"{moved} LIMIT 1") is None


def _lost_from_multiset(
    connection: Connection, before: StoredTable, after: StoredTable, *, having_null: Sequence[str]
) -> Iterator[Change]:
    def rows(alias: str, table: StoredTable) -> str:
        values = [_value(alias, column, table) for column in before.columns]
        # quote() is exact for every type but text, which it cuts at a NUL.
        exact = [f"iif(typeof({value}) = 'text', 't' || hex({value}), quote({value})) || ','" for value in values]
        chosen = any_of([f"{_value(alias, column, table)} ISNULL" for column in having_null]) if having_null else "1"
        return f"{joined('||', exact) if exact else 0} AS content FROM {table.source} AS {alias} WHERE {chosen}"

    blanks = ", ".join(["NULL"] * max(len(_naming_columns(before)), 1))
    # With max(), SQLite takes the other columns from the row that has the maximum, which is one of before's.
    query = f"""
        SELECT sum(side), max(side), * FROM (
            SELECT 1 AS side, {_naming_values(before)}, {rows("b", before)}
            UNION ALL SELECT -1, {blanks}, {rows("a", after)}
        ) GROUP BY content HAVING sum(side) > 0
    """
    for copies, _, _, *values, _ in connection.stream(query):
        yield Change(_named(before, values), copies=copies)


def _value(alias: str, column: str, table: StoredTable) -> str:
    """Returns SQL for a column.

    A dropped one reads as NULL, so it is a loss only in the rows where it held something.
    """
    return f"{alias}.{quote(column)}" if fold(column) in map(fold, table.columns) else "NULL"


def _differs(column: str, after: StoredTable) -> str:
    old, new = f"b.{quote(column)}", _value("a", column, after)
    return f"+{old} COLLATE binary IS NOT +{new} OR typeof({old}) != typeof({new})"


def _naming_columns(table: StoredTable) -> Sequence[str]:
    return naming_columns(table.columns, tuple(table.key))


def _naming_values(table: StoredTable) -> str:
    named = (f"+b.{quote(column)} COLLATE binary AS name{n}" for n, column in enumerate(_naming_columns(table)))
    return ", ".join(named) or "NULL"


def _named(table: StoredTable, values: Sequence[object]) -> dict[str, object]:
    return dict(zip(_naming_columns(table), values, strict=False))
