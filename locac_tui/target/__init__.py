"""The target's files: which may be read, and how they are listed, decoded, searched and outlined."""
