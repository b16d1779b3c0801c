"""Plants invented facts in a real history, and asks about them. It needs no model."""
