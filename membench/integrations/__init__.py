"""Lets other harnesses use membench's adapters."""
