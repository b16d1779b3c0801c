"""Runs cases on a Dask cluster."""
