"""Internal. Search over a project's past sessions."""
