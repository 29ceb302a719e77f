"""Internal. Use cases: all that a front end calls."""
