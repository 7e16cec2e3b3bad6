from tests.service.conftest import database_url, postgres, start

__all__ = ["database_url", "postgres", "start"]
