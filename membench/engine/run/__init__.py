"""Starts, resumes, executes and cleans up a run."""
