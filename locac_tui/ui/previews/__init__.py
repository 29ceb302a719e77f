"""What the pickers show of steps, sessions, findings and files."""
