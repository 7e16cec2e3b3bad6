"""Puts the service together."""

from fastapi import FastAPI

from palmid.api.application import build_api
from palmid.runtime.service import Service
from palmid.runtime.setup import open_database, settle_admin_key
from palmid.settings import Settings


def create_app(settings: Settings) -> FastAPI:
    """Migrate the database and build the application. The gallery loads once that starts."""
    database = open_database(settings)
    if key_file := settle_admin_key(database, settings):
        print(f"The new admin key is in {key_file}", flush=True)
    return build_api(Service(database, settings))
