"""Internal. The target's files and their snapshots."""
