"""The variables and settings that keep a case's programs offline and inside its folder."""

import os
from pathlib import Path

from harness.programs.files import write_files
from harness.programs.git import GITHUB

_GITCONFIG = """\
[url "{remotes}/"]
\tinsteadOf = {github}
\tinsteadOf = git@github.com:
[user]
\tname = User
\temail = user@example.org
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""
# With no network, each would otherwise try again for up to a minute.
_OTHER_INSTALLERS = {
    "npm_config_offline": "true",
    "npm_config_fetch_retries": "0",
    "npm_config_audit": "false",
    "npm_config_update_notifier": "false",
    "COREPACK_ENABLE_NETWORK": "0",
    "YARN_ENABLE_NETWORK": "0",
    "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
    "PUPPETEER_SKIP_DOWNLOAD": "1",
    "CARGO_NET_OFFLINE": "true",
    "CONDA_OFFLINE": "true",
    "GOPROXY": "off",
    "HF_HUB_OFFLINE": "1",
    "HOMEBREW_NO_AUTO_UPDATE": "1",
}


def prepare_environment(folder: Path, user_home: Path) -> dict[str, str]:
    for name in ("tmp", "cache", "run", "wheels"):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    # As URLs, because pip splits its variables at spaces and uv at commas.
    remotes, wheels = (folder / "remotes").as_uri(), (folder / "wheels").as_uri()
    write_files(user_home, {".gitconfig": _GITCONFIG.format(remotes=remotes, github=GITHUB)})
    write_files(folder, {"uv.toml": "no-index = true\n", "uv-pythons.json": "{}"})
    environment: dict[str, str | Path] = {
        "HOME": user_home,
        "TMPDIR": folder / "tmp",
        "XDG_CACHE_HOME": folder / "cache",
        "XDG_CONFIG_HOME": user_home / ".config",
        "XDG_DATA_HOME": user_home / ".local/share",
        "XDG_STATE_HOME": user_home / ".local/state",
        "XDG_RUNTIME_DIR": folder / "run",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CEILING_DIRECTORIES": folder.parent,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_FIND_LINKS": wheels,
        "PIP_NO_INDEX": "1",
        "UV_CONCURRENT_INSTALLS": "1",  # Otherwise what a failed install leaves depends on the number of cores.
        "UV_CONFIG_FILE": folder / "uv.toml",
        "UV_FIND_LINKS": wheels,
        "UV_LINK_MODE": "copy",
        "UV_OFFLINE": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_PYTHON_DOWNLOADS_JSON_URL": folder / "uv-pythons.json",
        **_OTHER_INSTALLERS,
    }
    return {name: str(value) for name, value in environment.items()}
