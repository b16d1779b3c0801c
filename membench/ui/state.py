"""Gives every page the settings and the database."""

from membench.settings import Settings, load_settings
from membench.store.database import Database, open_database

# Variables typed on the Setup page. They live in the server's memory, so every tab and reload has them.
entered: dict[str, str] = {}


def settings() -> Settings:
    return load_settings(**entered)


def database() -> Database:
    return open_database(settings().database)
