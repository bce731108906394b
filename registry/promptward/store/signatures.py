"""An operation's request and result as types, from its function's own signature."""

import inspect
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError, create_model

from promptward.errors import InvalidField
from promptward.store.operation import Operation


class Signature:
    """A result that is a list is `paged`."""

    def __init__(self, operation: Operation[..., Any]) -> None:
        self._name, self._hints = operation.name, get_type_hints(operation.run)
        self._signature = inspect.signature(operation.run)
        self.paged = get_origin(self._hints["return"]) is list
        self.result: TypeAdapter[Any] = TypeAdapter(self._hints["return"])

    @cached_property
    def request(self) -> TypeAdapter[Any]:
        _, *parameters = self._signature.parameters.values()
        fields: dict[str, Any] = {
            each.name: (self._hints[each.name], ... if each.default is each.empty else each.default)
            for each in parameters
        }
        title, config = self._name.title().replace("_", "") + "Request", ConfigDict(extra="forbid", allow_inf_nan=False)
        return TypeAdapter(create_model(title, __config__=config, **fields))

    def named(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        _, *arguments = self._signature.bind(None, *args, **kwargs).arguments.items()
        return dict(arguments)

    def arguments_in(self, body: Any) -> dict[str, Any]:
        try:
            return dict(vars(self.request.validate_python(body)))
        except ValidationError as error:
            first = error.errors(include_url=False, include_input=False)[0]
            raise InvalidField(first["msg"], tuple(first["loc"])) from None


signature_of = cache(Signature)
