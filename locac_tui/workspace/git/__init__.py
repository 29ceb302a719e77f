"""The target's git history, read as data. Neither git nor anything that its configuration names is run."""
