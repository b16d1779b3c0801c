"""The mapping language that the configs of `command`, `http` and `mcp` share."""
