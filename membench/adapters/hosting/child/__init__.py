"""The code that runs inside a system's process, perhaps in an environment without membench's packages."""
