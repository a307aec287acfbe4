"""Which files a program can load."""

from harness.compare.imports import loadable
from harness.compare.source import SourceIndex
from harness.programs.files import write_files

LOADED = {
    "src/app/__init__.py": "",
    "src/app/main.py": "def run():\n    from . import lazy\n    import app.store.files\n    load('app.named:start')",
    "src/app/lazy.py": "import helpers",
    "src/app/named.py": "",
    "src/app/store/__init__.py": "",
    "src/app/store/files.py": "from ..near import save",
    "src/app/near.py": "",
    "src/app/engines/__init__.py": "def load(name):\n    importlib.import_module(f'.{name}', __name__)",
    "src/app/engines/other/__init__.py": "",
    "helpers.py": "import app.engines",
    "plugins/cloud/__init__.py": "from .client.sync import push",
    "plugins/cloud/client/sync.py": "",
}
OTHERS = {
    "tests/helpers.py": "",
    "tests/test_main.py": "import app.main",
    "src/app/engines/other/test_other.py": "",
    "src/app/unused.py": "",
    "release.py": "",
}


def test_imports_and_manifests_lead_to_a_file_and_tests_do_not(tmp_path):
    write_files(tmp_path / "tree", LOADED | OTHERS)
    imported = SourceIndex(tmp_path / "tree", tmp_path / "cache.json").imported
    assert loadable(imported, {"src/app/main.py", "plugins/cloud/plugin.yaml", "README.md"}) == LOADED.keys()
