"""Internal. The Markdown and SARIF reports. Pure formatting: nothing here reads the target or the store."""
