"""The back end for systems with no tracer. It sees a Python program's calls through an agent in its interpreter."""
