"""The checks of `locac selftest`."""
