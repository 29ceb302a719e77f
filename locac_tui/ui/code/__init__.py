"""The code viewer, and the lists that lead into it."""
