"""A scan in the app: its plan, its board and their commands."""
