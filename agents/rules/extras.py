"""Importing an optional library."""

import importlib
from typing import Any

from poolstream.agents.errors import InputError


def require(module: str, extra: str) -> Any:
    """Import a module, or say which of poolstream's extras installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'this needs {error.name}. In your poolstream checkout, run: pip install ".[{extra}]"'
        ) from None
