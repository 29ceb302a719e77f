"""Internal. The Messages API: all use of the SDK."""
