"""Everything that depends on the operating system: `base.py` says what that is, and each system has one module."""

import sys

from hermes_core.system.base import System

if sys.platform == "win32":
    from hermes_core.system.windows import Windows as _Native
elif sys.platform == "linux":
    from hermes_core.system.linux import Linux as _Native
else:
    from hermes_core.system.macos import MacOS as _Native

native: System = _Native()
