"""What is in scope, and how much of it was read."""
