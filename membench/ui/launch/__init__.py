"""The Launch page: a form of a run, the forms that edit it, and what Start would do."""
