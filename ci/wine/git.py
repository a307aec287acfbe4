#!python -IS
"""Stands in for git.exe under Wine: runs the host's git, with the paths that it is given translated.

A host program cannot use Wine's pipes, so its streams go through files.
"""

import atexit
import ctypes
import os
import sys


def for_host(text):
    if text == os.devnull:
        return "/dev/null"
    is_path = "Z:" in text or text.startswith("\\")  # One that the host's git has printed has no drive.
    return text.replace("\\", "/").replace("///Z:/", "///").replace("Z:/", "/") if is_path else text


def main():
    stem = os.path.join(os.path.dirname(sys.prefix), "tmp", f"git-{os.getpid()}")
    settings = [f"{name}={for_host(value)}" for name, value in os.environ.items() if name.startswith(("GIT_", "HOME"))]
    # A case's own settings send GitHub's addresses to a folder, which they name as Windows does.
    config = os.path.join(os.environ.get("HOME", ""), ".gitconfig")
    if "GIT_CONFIG_GLOBAL" not in os.environ and os.path.exists(config):
        with open(config, encoding="utf-8") as source, open(f"{stem}.config", "w", encoding="utf-8") as copy:
            copy.write(for_host(source.read()))
        atexit.register(os.remove, f"{stem}.config")
        settings.append(f"GIT_CONFIG_GLOBAL={for_host(stem)}.config")
    with open(f"{stem}.0", "wb") as feed:
        atexit.register(os.remove, f"{stem}.0")
        if any(word == "--stdin" or word.endswith("=-") for word in sys.argv):
            feed.write(sys.stdin.buffer.read())
    script = 'cd "$1" && shift && exec env -i PATH=/usr/bin:/bin "$@" <"$0.0" >"$0.1" 2>"$0.2"'
    words = [
        "/bin/sh",
        "-c",
        script,
        for_host(stem),
        for_host(os.getcwd()),
        *settings,
        "git",
        *map(for_host, sys.argv[1:]),
    ]
    command = (ctypes.c_char_p * (len(words) + 1))(*(word.encode() for word in words))
    status = ctypes.WinDLL("ntdll")["__wine_unix_spawnvp"](command, True)
    for number, stream in enumerate((sys.stdout, sys.stderr), 1):
        with open(f"{stem}.{number}", "rb") as said:
            stream.buffer.write(said.read())
        os.remove(f"{stem}.{number}")
    return status


sys.exit(main())
