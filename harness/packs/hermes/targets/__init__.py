"""The built-in target files, and the programs that they run in a target's own interpreter."""
