"""Internal. The loop that drives the model."""
