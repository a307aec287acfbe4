"""The model against two tables of expected results, drawn from Windows's documentation and from runs under Wine."""

import csv
from pathlib import Path

from harness.engine.faults import windows
from harness.engine.faults.windows import EVERYTHING, Access, Handle, RangeLock

LOCKS = {
    "shared_lock_bytes_100_199": RangeLock(100, 100, exclusive=False),
    "exclusive_lock_bytes_100_199": RangeLock(100, 100, exclusive=True),
    "exclusive_lock_512_bytes_at_1GiB": RangeLock(2**30, 512, exclusive=True),
}


def table(name):
    with (Path(__file__).parent / "windows" / name).open() as file:
        return list(csv.DictReader(file))


def handle(row, which, **state):
    return Handle(Access.parse(row[f"{which}_access"]), Access.parse(row[f"{which}_share"]), **state)


def test_every_pair_of_opens():
    rows = table("opens.csv")
    assert len(rows) == 4096
    for row in rows:
        assert windows.open_file([handle(row, "first")], handle(row, "second")) == int(row["windows_error_code"]), row


def outcome(row):
    state = row["first_handle_state"]
    holder = handle(row, "first", mapped=state.startswith("mapped"), lock=LOCKS.get(state))
    if state.endswith("handle_closed"):
        holder = windows.mapping_left_by(writable="read_write" in state)
    held, start = [holder], holder.lock.start if holder.lock else 0
    read = windows.open_file(held, Handle(Access.READ, EVERYTHING))
    write = windows.open_file(held, Handle(Access.WRITE, EVERYTHING))
    overwrite = windows.open_file(held, Handle(Access.WRITE), truncating=True)
    delete = windows.delete_or_rename(held)
    # Where the model lets a call through, the result is the file system's own, which is the same on Linux.
    return {
        "delete_file": delete,
        "rename_held_file": delete,
        "replace_onto_held_file": windows.replace(held),
        "rename_parent_directory": windows.rename_folder(held),
        "remove_parent_directory": windows.NOT_EMPTY,
        "create_always": overwrite,
        "truncate_existing": overwrite,
        "copy_onto_held_file": overwrite,
        "copy_from_held_file": read,
        "shrink_with_set_end_of_file": write or windows.shrink(held),
        "grow_with_set_end_of_file": write,
        "get_attributes": windows.open_file(held, Handle(Access.NONE, Access.NONE)),
        "reopen_after_delete": delete or windows.NOT_FOUND,
        "recreate_after_delete": delete,
        "remove_parent_after_delete": delete,
        "open_read_share_read_only": windows.open_file(held, Handle(Access.READ, Access.READ)),
        "read_inside_range": read or windows.transfer(held, None, start + 10, 10, writing=False),
        "write_inside_range": write or windows.transfer(held, None, start + 10, 10, writing=True),
        "read_overlapping_range": read or windows.transfer(held, None, start - 100, 4096, writing=False),
        "read_outside_range": read or windows.transfer(held, None, 0, 100, writing=False),
        "write_outside_range": write or windows.transfer(held, None, 0, 100, writing=True),
        "read_range_through_mapping": read,
        "shared_lock_same_range": read or windows.lock_range(held, RangeLock(start, 100, exclusive=False)),
        "exclusive_lock_same_range": read or windows.lock_range(held, RangeLock(start, 100, exclusive=True)),
        "holder_reads_own_range": windows.transfer(held, holder, start + 10, 10, writing=False),
        "holder_writes_own_range": windows.transfer(held, holder, start + 10, 10, writing=True),
    }[row["operation"]]


def test_every_operation_on_a_held_file():
    rows = table("operations.csv")
    assert len(rows) == 2199
    for row in rows:
        if row["windows_evidence"] != "unverified":
            assert outcome(row) == int(row["windows_error_code"]), row


def test_where_no_source_settles_a_row_the_model_does_as_wine_does():
    rows = [row for row in table("operations.csv") if row["windows_evidence"] == "unverified"]
    assert len(rows) == 104
    assert [row for row in rows if outcome(row) != int(row["wine_error_code"])] == []
