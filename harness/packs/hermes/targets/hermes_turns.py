"""Real turns of Hermes's agent and gateway, with a scripted model.

It runs in Hermes's interpreter, and imports none of ours but the folder `scripted`, which is beside it.
It exits with Hermes's own status, or with 1 if that was 0 and a turn did not take place.
"""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent))
    sys.exit(import_module("scripted.driver").main())
