"""The JSON Schemas of a test file and of failfirst.yaml, for editors."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from failfirst.suite.project import ProjectFile
from failfirst.suite.strict import listed
from failfirst.suite.testfile import TestFile


class _AsRead(GenerateJsonSchema):
    """An editor must not mark what the loader takes."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        for name, text in _field_docstrings(schema["cls"]):
            described["properties"][name]["description"] = text
        return described

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is listed:
            return {"anyOf": [described, described["items"], {"type": "null"}]}
        return described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        # Not `oneOf`: an argument's {matches: ..} is also "any value".
        return {"anyOf": [self.generate_inner(choice) for choice in schema["choices"].values()]}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _field_docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """pydantic's `use_attribute_docstrings` would parse the source at the start of every command."""
    for cls in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for pair in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(cls)).body[0])):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield model.model_fields[name].alias or name, inspect.cleandoc(text)


def json_schema(kind: Literal["test", "project"]) -> dict[str, Any]:
    schema = (TestFile if kind == "test" else ProjectFile).model_json_schema(schema_generator=_AsRead)
    if kind == "test":
        schema |= {"title": "A failfirst test", "required": ["assertions"]}
    else:
        schema |= {"title": "failfirst.yaml", "type": ["object", "null"]}  # it may hold only comments
    return {"$schema": _AsRead.schema_dialect, **schema}
