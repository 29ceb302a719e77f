"""The parts of the main screen, and those that dialogs share."""
