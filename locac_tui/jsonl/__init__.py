"""Internal. Sessions as JSONL files, in and out."""
