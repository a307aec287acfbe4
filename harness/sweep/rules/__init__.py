"""What a state must hold, learnt from the home before the command and after clean runs of it."""
