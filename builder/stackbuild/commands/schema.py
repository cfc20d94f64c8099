"""The `schema` command: describes stack files for editors."""

from __future__ import annotations

from typing import Any

from stackbuild.accelerators.registry import stack_model


def stack_schema() -> dict[str, Any]:
    """Return the JSON Schema of stack files, which editors use to complete and validate them."""
    schema = stack_model().model_json_schema()
    # A stack that extends another may leave out anything.
    framework_rule = {"required": schema["$defs"]["Framework"].pop("required")}
    schema["if"] = {"not": {"required": ["extends"]}}
    schema["then"] = {
        "required": schema.pop("required"),
        "properties": {"framework": framework_rule},
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
