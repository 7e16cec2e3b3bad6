"""What every route of the API does before and after its function."""

from typing import Any, get_args, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter
from starlette.types import ASGIApp, Receive, Scope, Send

from palmid.api.parameters import refuse_stray_parameters


def new_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=Route, generate_unique_id_function=lambda route: route.name, **options)


class Route(APIRoute):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        answer = self._direct() or self.app

        async def checked(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["query_string"]:
                refuse_stray_parameters(Request(scope))
            await answer(scope, receive, send)

        self.app = checked

    def _direct(self) -> ASGIApp | None:
        """A function that takes only its `call` leaves FastAPI nothing to work out, which is slow to do."""
        hints = get_type_hints(self.endpoint, include_extras=True)
        if hints.keys() != {"call", "return"} or not self.response_model:
            return None
        admit = get_args(hints["call"])[1].dependency
        dump = TypeAdapter(self.response_model).serializer.to_json

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            result = await self.endpoint(await admit(Request(scope, receive)))
            body = dump(result, by_alias=True, exclude_unset=self.response_model_exclude_unset)
            await Response(body, self.status_code or 200, media_type="application/json")(scope, receive, send)

        return answer
