"""Declared options as command-line flags, and the flags that commands share."""

import os
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import click

from poolstream.agents.errors import InputError
from poolstream.scenarios import values
from poolstream.scenarios.builtin import SCENARIOS
from poolstream.scenarios.options import Option, Options, key_of

_Command = TypeVar("_Command", bound=Callable[..., Any])

as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON value and nothing else."
)
detail = click.option(
    "--detail", is_flag=True, help="Show the whole table, and every figure of each agent."
)
trust = click.option(
    "--trust", is_flag=True, help="Let a stored study load the code that it names."
)
own_options = click.option(
    "--set", "own", multiple=True, metavar="NAME=VALUE", help="A setting of your own scenario."
)
scenario_option = click.option(
    "--scenario", metavar="X", help="The scenario.  [default: labelling]"
)


def flags(
    *groups: type[Options], only: Collection[str] = (), without: Collection[str] = ()
) -> Callable[[_Command], _Command]:
    """Give a command the groups' options as flags. The first group to declare one wins.

    Flags that are not given reach the command as None.
    """
    declared: dict[str, Option] = {}
    for group in groups:
        for name, option in group.declared().items():
            declared.setdefault(name, option)

    def decorate(function: _Command) -> _Command:
        for name, option in reversed(declared.items()):
            if name not in without and (not only or name in only):
                function = _flag(name, option)(function)
        return function

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, with those of `--set`."""
    found = {name: value for name, value in options.items() if value is not None}
    for pair in found.pop("own", ()):
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {pair!r}")
        found[key_of(name)] = value
    return found


def _flag(name: str, option: Option) -> Callable[[_Command], _Command]:
    long = name.replace("_", "-")
    if option.parse is values.flag:
        return click.option(f"--{long}/--no-{long}", name, default=None, help=option.help)
    help = option.help
    if option.shown_default:
        help += f"  [default: {option.shown_default}]"
    spellings = filter(None, [option.short, f"--{long}"])
    return click.option(*spellings, name, metavar="X", help=help)


def subject(data: str | None, scenario: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return a study's arguments. `data` may be a scenario's name or module:Class instead."""
    is_class = data and ":" in data and not (data.startswith("river:") or os.path.exists(data))
    if (data in SCENARIOS or is_class) and scenario is None:
        return given({"scenario": data} | options)
    if data and "data" in options:
        raise InputError(f"give {data} or --data, not both")
    return given({"scenario": scenario or "labelling", "data": data} | options)
