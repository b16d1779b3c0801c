"""Takes one system through one case: ingest, retrieve, answer and judge."""
