"""`/retest`: its plan and board are a scan's, and its list of proposals is its own."""
