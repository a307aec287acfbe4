"""Real turns of Hermes, with a scripted model and users. Hermes's interpreter imports it as `scripted`."""
