"""Runs a planned scan or review: its survey, its workers, its second opinions and its digest."""
