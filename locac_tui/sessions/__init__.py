"""One open session: its runs, forks, files and what the auditor does in it."""
