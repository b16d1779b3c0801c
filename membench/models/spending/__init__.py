"""Prices, the booking of each call, and the budget."""
