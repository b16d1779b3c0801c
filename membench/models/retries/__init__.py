"""Rate limits, retries and back-off for one endpoint, and what each failure means."""
