"""Starts, stops, budgets and records every job: runs, audits, drafts and checks of a judge or a system."""
