"""What a scan or a review has to do, and what a job has left. `gaps.py` says whether work is complete."""
