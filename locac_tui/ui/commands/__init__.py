"""Slash commands: a module for each family, one registry."""
