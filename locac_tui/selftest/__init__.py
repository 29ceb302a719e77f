"""Internal. The checks of `locac selftest`."""
