"""Internal. Commands, run where they can do no harm."""
