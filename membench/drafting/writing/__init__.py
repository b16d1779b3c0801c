"""Has a model write questions about what was really said, and keeps those that pass the checks."""
