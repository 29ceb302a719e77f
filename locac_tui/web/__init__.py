"""The read-only viewer for a browser."""
