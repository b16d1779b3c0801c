"""The Questions page: a grid of questions by systems, and one question side by side."""
