"""The loop that drives the model: its context, compaction, requests and memory."""
