"""Settings are saved as bare values, without their comments."""

import json

from hermes_core import comments, config
from scenarios.mutants._patching import replace


def apply() -> None:
    render = config.render
    replace(config, "render", lambda value, codec: render(json.loads(json.dumps(value, default=str)), codec))
    replace(comments, "carry_over", lambda original, edited: edited)
