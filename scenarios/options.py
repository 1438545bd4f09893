"""Options that are declared once, for the command line, scenario files, Python and the docs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

from poolstream.agents.errors import InputError
from poolstream.scenarios.values import suggestion


class Option(NamedTuple):
    default: Any
    parse: Callable[[Any], Any]
    help: str
    short: str | None


def option(default: Any, parse: Callable[[Any], Any], help: str, short: str | None = None) -> Any:
    """A field of an `Options` class. The default is written as a user would write it."""
    return field(metadata={"option": Option(default, parse, help, short)})


def key_of(name: object) -> str:
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


@dataclass(frozen=True, eq=False)
class Options:
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Other defaults for inherited options."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        options: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(cls)}
        changed = {name: options[name]._replace(default=v) for name, v in cls.defaults.items()}
        return options | changed

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check every value. Errors name the key. None stands for the default."""
        declared = cls.declared()
        for name in given:
            if name not in declared:
                raise InputError(f"unknown setting {name!r}; {suggestion(name, declared)}")
        parsed = {}
        for name, (default, parse, *_) in declared.items():
            value = default if given.get(name) is None else given[name]
            try:
                parsed[name] = None if value is None else parse(value)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None
        return cls(**parsed)

    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """Parse these options, and remove them from `given`."""
        return cls.parse({name: given.pop(name) for name in cls.declared() if name in given})
