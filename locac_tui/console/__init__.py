"""The plain-text front end, for pipes and scripts."""
