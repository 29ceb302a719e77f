"""Internal. Runs shell commands inside bubblewrap."""
