"""Leads, findings, flaws and fixes. `status.py` says whether a flaw counts, and `register.py` has them all."""
