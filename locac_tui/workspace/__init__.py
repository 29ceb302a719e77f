"""Changes to the target's files: edits, what commands may touch, and the leases that keep writers apart."""
