"""Internal. Helpers for files, text and programs that several layers share."""
