"""Plans, executes and judges runs, in worker processes or on a cluster."""
