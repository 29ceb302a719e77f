"""The demo: a sample project, and a script in the place of the model."""
