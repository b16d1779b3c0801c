"""The Launch page: a form that describes a run, and a summary of what Start would do."""
