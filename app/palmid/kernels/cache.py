"""Compiled kernels on disk.

Numba's own store stops the program at a damaged file, and keeps a kernel when a constant or a kernel that
it takes from another file has changed. It has no public hook for either, so pyproject.toml caps its version.
"""

import hashlib
import inspect
import pickle
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

OPTIONS = Path(__file__).with_name("__init__.py")  # How every kernel is compiled.


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), function)


class _Files:
    """One file for each signature and processor, named after all that went into it, and checksummed."""

    def __init__(self, folder: Path, function: Any) -> None:
        self._folder, self._function = folder, function
        self._name = f"{Path(function.__code__.co_filename).stem}.{function.__name__}"

    def load(self, key: object) -> Any:
        with suppress(OSError):
            stored = self._file(key).read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return pickle.loads(stored[32:])
        return None

    def save(self, key: object, compiled: object) -> None:
        data, partial = dumps(compiled), self._folder / f"{self._name}-{self._edition}-{secrets.token_hex(8)}"
        with suppress(OSError):  # A full disk costs the next start its time, and no more.
            for file in self._folder.glob(f"{self._name}-*"):
                if self._edition not in file.name:
                    file.unlink()
            partial.write_bytes(hashlib.sha256(data).digest() + data)
            partial.replace(self._file(key))

    def _file(self, key: object) -> Path:
        variant = _digest(repr((key, sys.version, numba.__version__, numba.config.BOUNDSCHECK)))
        return self._folder / f"{self._name}-{self._edition}-{variant}.nbc"

    @cached_property
    def _edition(self) -> str:
        """Not before the first call, by when the names that the kernel uses are all defined."""
        return _digest(repr([OPTIONS.read_bytes(), *_ingredients(self._function, set())]))


def _ingredients(value: Any, seen: set[object], names: tuple[str, ...] = ()) -> Iterator[object]:
    """The source files and constants that compiling `value` bakes in. A module gives its `names`."""
    if isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, int | float | str | bytes | np.generic | np.dtype):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, ModuleType):
        if not _is_library(value.__name__):
            members = (vars(value)[name] for name in names if name in vars(value))
            yield from _ingredients(tuple(members), seen)
    elif inspect.isfunction(function := inspect.unwrap(value)) and function not in seen:
        seen.add(function)
        if not _is_library(function.__module__):
            yield Path(function.__code__.co_filename).read_bytes()
            yield from _ingredients(function.__defaults__, seen)
            used = tuple(_names(function.__code__))
            for name in used:
                yield from _ingredients(function.__globals__.get(name), seen, used)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
