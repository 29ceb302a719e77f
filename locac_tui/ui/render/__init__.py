"""Turns untrusted text into styled lines."""
