"""Internal. Findings and leads: checked citations, verdicts, coverage and SARIF input."""
