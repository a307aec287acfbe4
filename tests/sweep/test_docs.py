import os
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_the_manuals_examples_print_what_it_shows(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (DOCS / "sweep.md").read_text(), re.DOTALL))
    script = "\n".join(re.findall(r"^\$ (.*)", blocks["console"], re.MULTILINE))
    ran = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert ran.returncode == 1
    assert ran.stdout.strip() == re.sub(r"^\$ .*\n", "", blocks["console"], flags=re.MULTILINE).strip()
    subprocess.run([sys.executable, "-c", blocks["python"]], cwd=tmp_path, check=True)
