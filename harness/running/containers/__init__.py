"""Runs cases in Docker. `context/` holds links to the files that build the image, so that a wheel has them too."""
