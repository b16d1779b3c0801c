"""The pipeline for one case, its executors and the supervisor."""
