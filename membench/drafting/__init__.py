"""Turns chat logs into a custom data set."""
