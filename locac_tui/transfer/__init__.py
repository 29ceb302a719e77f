"""Sessions and projects as JSONL files, and decisions as a triage file, in and out."""
