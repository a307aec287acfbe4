"""What `init` does: it finds code that saves data, tries it confined, and drafts a test and a CI job for it."""
