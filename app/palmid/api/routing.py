"""What every route of the API does before and after its function."""

from collections.abc import Callable, Coroutine
from typing import Any, get_args, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from palmid.api.parameters import refuse_stray_parameters

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def new_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=Route, generate_unique_id_function=lambda route: route.name, **options)


class Route(APIRoute):
    def get_route_handler(self) -> Handler:
        answer = self._direct_handler() or super().get_route_handler()

        async def handle(request: Request) -> Response:
            refuse_stray_parameters(request)
            return await answer(request)

        return handle

    def _direct_handler(self) -> Handler | None:
        """A function that takes only its `call` leaves FastAPI nothing to work out, at much cost."""
        hints = get_type_hints(self.endpoint, include_extras=True)
        if hints.keys() != {"call", "return"} or not self.response_model:
            return None
        admit = get_args(hints["call"])[1].dependency
        dump = TypeAdapter(self.response_model).serializer.to_json

        async def answer(request: Request) -> Response:
            result = await self.endpoint(await admit(request))
            body = dump(result, by_alias=True, exclude_unset=self.response_model_exclude_unset)
            return Response(body, self.status_code or 200, media_type="application/json")

        return answer
