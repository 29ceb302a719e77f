"""`/findings`, `/challenge` and `/leads`."""
