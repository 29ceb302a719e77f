"""The records that all the other folders share, and rules for text. Nothing here does I/O."""
