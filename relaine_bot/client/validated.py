"""A framework validates a tool's arguments itself. This keeps what it makes of them equal to the card."""

import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from relaine_bot.client import unset
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import JsonObject
from relaine_bot.evidence.exact import by_value, changed_names

Values = dict[str, Any]

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


class Approved(NamedTuple):
    as_json: str
    values: Values


@dataclass(frozen=True)
class Validated:
    """One call's arguments as its tool would get them: coerced, and with the defaults."""

    values: Values
    # The names that the model wrote.
    written: Collection[str]
    # The framework's own validation, from JSON. It raises `ValueError` or `InvalidInput`.
    validate: Callable[[str], Awaitable[Values]]

    @cached_property
    def params(self) -> JsonObject:
        not_set = list(unset.listed(self.values))
        return _shown(self.values, self.written) | ({unset.NOT_SET: not_set} if not_set else {})

    async def require_showable(self) -> None:
        """A secret type, or a field that is not serialised, would reach the tool unseen."""
        if await self._from(_shown(self.values, self.written)) != self.values:
            raise InvalidInput("Its arguments do not come back the same from JSON, so no card can show them.")

    async def approved(self, stored: JsonObject) -> Approved:
        """Raises `InvalidInput` unless the tool would get just what `stored` says."""
        whole = {name: value for name, value in stored.items() if name != unset.NOT_SET}
        if not isinstance(not_set := stored.get(unset.NOT_SET, []), list):
            raise InvalidInput(f"{unset.NOT_SET} must be a list of fields.")
        rebuilt = await self._from(whole)
        unset.restore(rebuilt, not_set, self.values)
        # A field stays unset where it can. One whose default varies has to be spelt out.
        for arguments in (_shown(rebuilt, whole, exclude_unset=True), whole):
            values = await self._from(arguments)
            if not (changed := changed_names(by_value(whole), by_value(_shown(values, whole)))):
                return Approved(json.dumps(arguments), values)
        raise InvalidInput(f"Nothing ran, because the tool would not get the {changed[0]} that was approved.")

    async def _from(self, arguments: JsonObject) -> Values:
        try:
            return await self.validate(json.dumps(arguments))
        except ValueError as error:
            raise misfit(error) from None


def misfit(error: ValueError) -> InvalidInput:
    """Without the value, which may be a hidden one."""
    if not isinstance(error, ValidationError):
        return InvalidInput("The arguments are not valid JSON.")
    first = error.errors()[0]
    return InvalidInput(f"The arguments do not fit: {'.'.join(map(str, first['loc']))}: {first['msg']}.")


def _shown(values: Values, written: Collection[str], *, exclude_unset: bool = False) -> JsonObject:
    try:
        return {
            name: _ANYTHING.dump_python(
                value, mode="json", by_alias=True, exclude=unset.left_out(value), exclude_unset=exclude_unset
            )
            for name, value in values.items()
            if value is not None or name in written
        }
    except ValueError:
        raise InvalidInput("Its arguments are not all JSON, so no card can show them.") from None
