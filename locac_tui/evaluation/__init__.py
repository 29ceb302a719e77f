"""`locac eval`: scores locac, or any scanner, on known flaws."""
