"""The Setup page: keys, endpoints and housekeeping."""
