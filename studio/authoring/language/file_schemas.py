"""JSON Schemas of the workspace's TOML files, so that other editors can complete and check them."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from studio.library.config import Config
from studio.library.scenario import Scenario
from studio.library.schema import SkillSpec

_FILES: dict[str, tuple[str, type[BaseModel]]] = {
    "skill": ("A Skill Studio skill", SkillSpec),
    "studio": ("Skill Studio's studio.toml", Config),
    "scenario": ("A Skill Studio scenario", Scenario),
}


class _ForToml(GenerateJsonSchema):
    """Leaves out null, which TOML lacks, and titles, which an editor would show in place of a key's help."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        is_null = schema.get("default", ...) is None
        return self.generate_inner(schema["schema"]) if is_null else super().default_schema(schema)

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        """The two shorthands that declare no type of their own: one item for a list, and a name for a table."""
        full = super().function_before_schema(schema)
        if "json_schema_input_schema" in schema:
            return full
        return {"anyOf": [full, full.get("items", {"type": "string"})]}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        """pydantic closes a table at the top, where beside `anyOf` that would forbid every key."""
        table = super().model_schema(schema)
        if "anyOf" in table:
            table["anyOf"][0]["additionalProperties"] = table.pop("additionalProperties", False)
        return table

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def file_schema(kind: str) -> dict[str, Any]:
    title, model = _FILES[kind]
    schema = model.model_json_schema(schema_generator=_ForToml)
    return {"$schema": _ForToml.schema_dialect, **schema, "title": title}
