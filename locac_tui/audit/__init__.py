"""Internal. Quote checks, coverage, leads and reports."""
