"""Makes a release or a source tree ready to run."""
