"""What every world is: the folder that a case starts in."""
