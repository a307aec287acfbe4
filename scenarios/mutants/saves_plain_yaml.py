"""Settings are saved as bare values, without their comments."""

import json

from hermes_core import config
from scenarios.mutants._patching import replace


def apply() -> None:
    render = config.render
    replace(config, "render", lambda value, codec: render(json.loads(json.dumps(value, default=str)), codec))
