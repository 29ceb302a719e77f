"""Reports: what they say, and each format that they are written in."""
