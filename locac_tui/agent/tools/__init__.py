"""The model's tools: a module for each tool or small family."""
