"""The Logs page, which turns chat logs into a reviewed data set."""
