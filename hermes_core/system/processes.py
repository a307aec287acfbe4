"""Looks at other processes, and stops them."""

from hermes_core.system import native

exists = native.exists
command_line = native.command_line
working_folder = native.working_folder

start_time = native.start_time
"""With the pid, this identifies a process. None if it has ended or cannot be seen from here."""

terminate = native.terminate
"""Asks the process to end, and tells whether it did in time. It is never killed."""
