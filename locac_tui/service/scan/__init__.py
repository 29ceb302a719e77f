"""A scan: the whole target in parts, each reviewed by workers of its own."""
