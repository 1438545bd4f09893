"""Options, each declared once for the command line, scenario files, Python and the docs."""

import enum
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from poolstream.agents.errors import InputError
from poolstream.scenarios import values as v

_Part = TypeVar("_Part", bound="Options")


class Use(enum.Enum):
    """Where an option goes, besides the scenario."""

    SCENARIO = enum.auto()
    WORLD = enum.auto()
    """It shapes the usual source or oracle. A scenario that builds its own must read it."""
    CODE = enum.auto()
    """It may be a module:object, which is loaded before the scenario sees it."""
    AGENT = enum.auto()
    """It goes to each agent that has a field of its name. Some agent must."""
    LAW = enum.auto()
    """The same, and it changes the pool's law, so a default line-up drops agents that lack it."""


class Option(NamedTuple):
    """One option's declaration. The function `option` explains the fields."""

    default: Any
    parse: Callable[[Any], Any]
    help: str
    short: str | None
    use: Use

    def parsed(self, given: Any = None) -> Any:
        """The value that the option has when this is given. None stands for the default."""
        if given is None:
            given = self.default
        return None if given is None else self.parse(given)

    @property
    def shown_default(self) -> str:
        """The default as the help and the docs give it; empty if there is none."""
        if self.default in (None, []):
            return ""
        if isinstance(self.default, list) or len(str(self.default)) > 60:
            return "the scenario's own"
        if isinstance(self.default, float):
            return f"{self.default:.3g}"
        return str(self.default).lower()


def option(
    default: Any,
    parse: Callable[[Any], Any],
    help: str,
    short: str | None = None,
    *,
    use: Use = Use.SCENARIO,
) -> Any:
    """Declare an option, as a field of an `Options` subclass.

    Args:
        default: Written as a user would write it, or None.
        parse: Turns what a user wrote into the value; `poolstream.scenarios.values` has many.
        help: One sentence.
        short: A short flag, such as "-m".
        use: Where it goes, besides the scenario.
    """
    return field(metadata={"option": Option(default, parse, help, short, use)})


def key_of(name: object) -> str:
    """An option's name as Python has it: "Pool size" and "pool-size" give "pool_size"."""
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


@dataclass(frozen=True, eq=False)
class Options:
    """A group of options. Subclasses are frozen dataclasses whose fields are made by `option`."""

    defaults: ClassVar[Mapping[str, Any]] = {}
    """Other defaults for inherited options."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Each option's declaration, by name."""
        options = {each.name: each.metadata["option"] for each in fields(cls)}
        for name, default in cls.defaults.items():
            options[name] = options[name]._replace(default=default)
        return options

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check every value. Errors name the key. None stands for the default."""
        declared = cls.declared()
        for name in given:
            if name not in declared:
                raise InputError(f"unknown setting {name!r}; {v.suggestion(name, declared)}")
        parsed = {}
        for name, declaration in declared.items():
            try:
                parsed[name] = declaration.parsed(given.get(name))
            except ValueError as error:
                raise InputError(f"{name}: {error}") from None
        return cls(**parsed)

    @classmethod
    def take(cls, given: dict[str, Any]) -> Self:
        """Parse these options, and remove them from `given`."""
        return cls.parse({name: given.pop(name) for name in cls.declared() if name in given})

    @classmethod
    def describe(cls, title: str, beyond: "type[Options] | None" = None) -> str:
        """The options as a section of a docstring, without those that they have from `beyond`."""
        lines = [f"    {title}:"]
        for name, declared in cls.declared().items():
            if beyond is None or beyond.declared().get(name) != declared:
                text = f"{name}: {declared.help}"
                if declared.shown_default:
                    text += f" [{declared.shown_default}]"
                lines += textwrap.wrap(text, 96, initial_indent=" " * 8, subsequent_indent=" " * 12)
        return "\n".join([*lines, ""])

    def only(self, part: type[_Part]) -> _Part:
        """The options of one base class."""
        return part(**{name: getattr(self, name) for name in part.declared()})

    def meant_for(self, *uses: Use) -> dict[str, Any]:
        """The values of the options that have one of these uses, by name."""
        declared = self.declared()
        return {name: getattr(self, name) for name in declared if declared[name].use in uses}

    def require_only(self, *names: str, why: str) -> None:
        """Refuse any other option that was set, since it would have no effect."""
        if unused := [name for name in self.changed() if name not in names]:
            raise InputError(f"{unused[0]} has no effect, as {why}")

    def changed(self, *uses: Use) -> list[str]:
        """The options, of these uses or of any, whose values are not their defaults."""
        declared = self.declared()
        changed = []
        for name, value in self.meant_for(*(uses or Use)).items():
            default = declared[name].parsed()
            # Types come first, since a data frame or an array cannot be compared with a default.
            if not isinstance(value, type(default)) or value != default:
                changed.append(name)
        return changed
