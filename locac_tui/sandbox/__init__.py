"""Runs shell commands inside bubblewrap."""
