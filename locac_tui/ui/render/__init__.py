"""Turns text that nobody vouches for into styled lines."""
