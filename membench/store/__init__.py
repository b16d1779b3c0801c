"""SQLite tables, migrations, the single writer and queries."""
