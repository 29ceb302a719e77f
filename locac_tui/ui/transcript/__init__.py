"""The transcript: a session's whole log in one widget that draws only what is on the screen."""
