"""Settings and paths. Nothing here is ever read from the target."""
