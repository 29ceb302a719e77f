"""Modal screens: the one picker, questions and forms."""
