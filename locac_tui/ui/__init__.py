"""Internal. The full-screen app."""
