"""`/fork`, `/tree`, `/resume` and `/compare`."""
