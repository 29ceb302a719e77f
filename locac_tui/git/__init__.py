"""What git's records say of the target: its history, what it holds, and what a checkout did to it."""
