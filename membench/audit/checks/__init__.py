"""The audit's checks. Each module has `check`, which runs it, and `workload`, for the estimate."""
