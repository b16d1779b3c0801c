"""Gets benchmark data onto disk, from a pinned download or the hub."""
