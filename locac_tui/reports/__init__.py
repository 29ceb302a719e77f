"""Internal. The Markdown and SARIF reports. Pure formatting: nothing here reads a file or the store."""
