"""Query parameters that a route does not take are refused, on every route that OpenAPI lists."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request

from palmid.errors import RefusalError


def query_parameters(openapi: Mapping[str, Any]) -> dict[str, dict[str, bool]]:
    """For each operation, its query parameters and whether they may be repeated."""
    return {
        operation["operationId"]: {
            parameter["name"]: _is_list(parameter["schema"])
            for parameter in operation.get("parameters", ())
            if parameter["in"] == "query"
        }
        for methods in openapi["paths"].values()
        for operation in methods.values()
    }


def _is_list(schema: Mapping[str, Any]) -> bool:
    return any(option.get("type") == "array" for option in schema.get("anyOf", [schema]))


def refuse_stray_parameters(request: Request) -> None:
    """A mistyped filter that was ignored would answer with everybody."""
    known = request.app.state.query_parameters[request.scope["route"].name]
    for name in request.query_params:
        if name not in known:
            choice = f"Use {', '.join(known)}" if known else "This route takes none"
            raise RefusalError("invalid_request", f"{name[:40]}: is no query parameter here. {choice}.")
        if not known[name] and len(request.query_params.getlist(name)) > 1:
            raise RefusalError("invalid_request", f"{name}: must be sent only once.")
