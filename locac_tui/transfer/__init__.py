"""Sessions and projects as JSONL files, in and out."""
