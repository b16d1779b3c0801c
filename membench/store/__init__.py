"""Stores runs in SQLite: tables, migrations, the single writer and queries."""
