"""Exact copies of the target's files, kept in a git repository of locac's own."""
