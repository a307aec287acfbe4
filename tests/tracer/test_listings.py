import os

from tests.tracer.tracing import python, trace

LIST = "import os; print(*(f'{each.name}:{each.is_dir()}:{each.inode()}' for each in os.scandir('folder')))"


def listed(case, names):
    (folder := case / "folder").mkdir(parents=True)
    for name in names:
        (folder / name).mkdir() if name.startswith("d") else (folder / name).touch()
    entries = trace(case, python(LIST)).output.split()
    assert sorted(entries) == sorted(f"{each.name}:{each.is_dir()}:{each.inode()}" for each in os.scandir(folder))
    return [entry.partition(":")[0] for entry in entries]


def test_a_folder_lists_alike_on_every_machine(tmp_path):
    names = ["a", "b", "config.yaml", "d1", "d2", "state.db", "state.db-wal", "z" * 200]
    expected = ["state.db", "d1", "b", "z" * 200, "d2", "state.db-wal", "config.yaml", "a"]
    assert listed(tmp_path / "one", names) == listed(tmp_path / "other", reversed(names)) == expected


def test_a_folder_too_large_for_one_call_lists_each_entry_once(tmp_path):
    assert len(listed(tmp_path, [f"{'n' * (n % 90)}-{n}" for n in range(3000)])) == 3000
