"""The Launch page: a draft of a run, the forms that edit it, and what Start would do."""
