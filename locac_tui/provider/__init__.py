"""Talks to the model's server: sign-in, the form of a request, its stream, and what a failure means."""
