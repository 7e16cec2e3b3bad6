"""Palmprint identification. docs/library.md is the manual.

Each name is imported when it is first used, so that `import palmid` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from palmid.errors import RefusalError as RefusalError
    from palmid.library.gallery import Gallery as Gallery
    from palmid.library.local import open as open
    from palmid.library.remote import connect as connect
    from palmid.library.standalone import compare as compare
    from palmid.library.standalone import inspect as inspect
    from palmid.subspace.estimators import RSS as RSS
    from palmid.subspace.estimators import S2DLDP as S2DLDP

    __version__: str
else:  # Hidden from type checkers, which would otherwise accept any name.
    _HOMES = {
        "RSS": "subspace.estimators",
        "S2DLDP": "subspace.estimators",
        "Gallery": "library.gallery",
        "RefusalError": "errors",
        "compare": "library.standalone",
        "connect": "library.remote",
        "inspect": "library.standalone",
        "open": "library.local",
    }
    # `import *` must neither hide the built-in `open` nor need an extra.
    __all__ = [name for name in _HOMES if name not in ("open", "RSS", "S2DLDP")]

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("palmid")
        if name not in _HOMES:
            raise AttributeError(f"module 'palmid' has no attribute {name!r}")
        return getattr(import_module(f"palmid.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "open", "__version__"]  # `help` fetches each, so none may need an extra.
