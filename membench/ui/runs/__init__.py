"""The Runs page: one run as it goes, what can be done with it, and the list of all."""
