from tests.store.databases import database, location, postgres

__all__ = ["database", "location", "postgres"]
