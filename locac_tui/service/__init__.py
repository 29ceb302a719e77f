"""Where a front end starts: `project.py` opens a project, and leads to everything else."""
