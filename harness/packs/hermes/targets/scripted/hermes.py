"""Runs Hermes's own command line in this process, against the scripted model, and plays the user at its prompt."""

import builtins
import json
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from .model import CONTEXT_TOKENS, MODEL, Json, ScriptedModel

TOOLSETS = ["memory", "todo", "skills", "session_search"]
# Hermes leaves these threads to finish a turn's work. A person is slower, so the script waits for them.
BACKGROUND_WORK = ("auto-title", "bg-review", "bg-task", "bundled-skills-sync", "curator")
# The attributes in which the prompt keeps a question that it is waiting on.
QUESTIONS = ("_slash_confirm_state", "_approval_state", "_clarify_state", "_sudo_state", "_secret_state")


def configure(folder: str, model: ScriptedModel, settings: Json) -> None:
    """Points Hermes at the model through its managed scope: settings in `folder`, which it lays over the home's own."""
    overlay = {
        "model": {
            "provider": "custom",
            "default": MODEL,
            "base_url": model.url,
            "api_key": "unused",
            "api_mode": "chat_completions",
            "context_length": CONTEXT_TOKENS,
        },
        "agent": {"api_max_retries": 1, "environment_probe": False},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "tools": {"tool_search": {"enabled": "off"}},
    }
    with open(f"{folder}/config.yaml", "w") as file:
        json.dump(overlay | settings, file)
    os.environ.update(
        HERMES_MANAGED_DIR=folder,
        HERMES_BUNDLED_SKILLS=f"{folder}/none",  # Or else each start copies hundreds of files into the home.
        HERMES_DISABLE_LAZY_INSTALLS="1",
        HERMES_STREAM_RETRIES="0",
        HERMES_KANBAN_DISPATCH_IN_GATEWAY="0",  # It starts on a timer, so only a slow run would see it.
        HERMES_MODEL=MODEL,  # Scheduled jobs ignore the managed scope in a home that has no config.yaml.
        HERMES_INFERENCE_PROVIDER="custom",
        OPENAI_BASE_URL=model.url,
        NO_PROXY="127.0.0.1",
        EDITOR="true",
    )


def load(module: str) -> Any:
    """Imports a module of Hermes after its entry point, which prepares the process as it is imported."""
    if not find_spec("hermes_cli.managed_scope"):  # It would talk to the home's own provider.
        sys.exit("This Hermes has no managed scope, so it cannot be pointed at the scripted model.")
    sys.argv[:] = ["hermes"]
    import_module("hermes_cli.main")
    import_module("hermes_cli.config")._strip_dotted_keys = without_overlay  # type: ignore[attr-defined]
    # It would fetch into the checkout, at a moment of its own.
    import_module("hermes_cli.banner").check_for_updates = lambda: None  # type: ignore[attr-defined]
    return import_module(module)


def without_overlay(config: Json, _: object) -> tuple[Json, set[str]]:
    """Settings about to be saved, with the home's own values in the place of ours.

    Hermes would drop each managed key from the home's file, and so the driver would be the cause of a loss.
    """

    def restore(saved: Json, ours: Json, own: Any) -> None:
        own = own if isinstance(own, dict) else {}
        for key in ours.keys() & saved.keys():
            if isinstance(ours[key], dict) and isinstance(saved[key], dict):
                restore(saved[key], ours[key], own.get(key))
                if saved[key]:
                    continue
            elif saved[key] != ours[key]:
                continue
            if key in own:
                saved[key] = own[key]
            else:
                del saved[key]

    overlay = import_module("hermes_cli.managed_scope").load_managed_config()
    restore(config, overlay, import_module("hermes_cli.config").read_raw_config())
    return config, set()


def run(*words: str) -> int:
    main = load("hermes_cli.main").main
    sys.argv[1:] = words
    try:
        status = main()
    except SystemExit as stop:
        status = stop.code
    if isinstance(status, str):
        print(status, file=sys.stderr)
    return status if isinstance(status, int) else int(bool(status))


def finish_background_work() -> None:
    for thread in threading.enumerate():
        if thread.name.startswith(BACKGROUND_WORK) and thread.is_alive():
            thread.join()


class Keyboard(queue.Queue[Any]):
    """The prompt's queue of entered lines. Hermes waits on it only when idle, and then gets the script's next line."""

    def __init__(self, lines: Iterator[str], is_ready: Callable[[], bool]) -> None:
        super().__init__()
        self.lines, self.is_ready = lines, is_ready

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if block and self.empty() and self.is_ready():
            finish_background_work()
            return next(self.lines, "/quit")
        return super().get(block, timeout)


def converse(model: ScriptedModel, script: Callable[[Any], Iterator[str]], *words: str) -> int:
    """An interactive `hermes chat`, in which each question gets its first choice.

    `script` is given Hermes's prompt, and yields the lines to enter.
    """
    reading, typing = os.pipe()
    os.dup2(reading, 0)
    prompt_class = load("cli").HermesCLI
    run_prompt = prompt_class.run

    def answer_questions(prompt: Any) -> None:
        answered = None
        while True:
            question = next(filter(None, (getattr(prompt, name, None) for name in QUESTIONS)), None)
            if question and question is not answered:
                os.write(typing, b"\r" if question.get("choices") else b"yes\r")
                answered = question
            time.sleep(0.05)

    def run_with_script(prompt: Any) -> Any:
        keyboard = Keyboard(script(prompt), lambda: bool(prompt._app and prompt._app.is_running))
        prompt_class._pending_input = property(lambda _: keyboard, lambda *_: None)
        model.on_stall = lambda: os.write(typing, b"\x03")
        threading.Thread(target=answer_questions, args=[prompt], daemon=True).start()
        return run_prompt(prompt)

    prompt_class.run = run_with_script
    # Nobody looks at the input box, and drawing it would bury what Hermes prints.
    import_module("prompt_toolkit.renderer").Renderer.render = lambda *_, **__: None
    builtins.input = lambda *_: "y"  # The prompt owns the standard input, so a plain question would wait for ever.
    return run("chat", *words)
