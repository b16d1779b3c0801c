"""Checks a spec before it runs, estimates its cost and stores its plan."""
