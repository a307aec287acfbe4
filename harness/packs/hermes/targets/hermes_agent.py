"""Starts an agent as Desktop does, and asks it nothing. It runs in Hermes's interpreter, and imports none of ours."""

import os
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path


def start_agent() -> None:
    # The key and the address are never used. Every line that is printed is Hermes's own.
    import_module("run_agent").AIAgent(
        api_key="unused", base_url="http://127.0.0.1:9/v1", model="unused", enabled_toolsets=["memory"], platform="cli"
    )


def main() -> None:
    parser = ArgumentParser()
    parser.add_argument("-p", dest="profile")
    parser.add_argument("--all-profiles", action="store_true")
    parser.add_argument("words", nargs="*")
    options, root = parser.parse_args(), Path(os.environ["HERMES_HOME"])
    del sys.argv[1:], sys.path[0]
    os.environ["HERMES_HOME"] = str(root / "profiles" / options.profile if options.profile else root)
    start_agent()
    for home in sorted(root.glob("profiles/*")) if options.all_profiles else ():
        import_module("hermes_constants").set_hermes_home_override(home)
        start_agent()


if __name__ == "__main__":
    main()
