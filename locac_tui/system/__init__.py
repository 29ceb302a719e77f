"""Helpers for files, locks, text and programs."""
