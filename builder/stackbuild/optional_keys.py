"""Defines the base of stored records whose format has gained optional keys since its release."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer


class WithOptionalKeys(BaseModel):
    """A record that omits its empty optional keys, so that an old record is written unchanged."""

    @model_serializer(mode="wrap")
    def _without_empty_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields, items = type(self).model_fields, serialize(self).items()
        return {key: value for key, value in items if value or fields[key].is_required()}
