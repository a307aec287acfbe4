"""What to tell a user who interrupts a command. A command with several steps says here how far it has got."""

standing = ""


def note(text: str) -> None:
    global standing
    standing = text
