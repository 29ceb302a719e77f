"""Internal. The async session repository: all SQL."""
