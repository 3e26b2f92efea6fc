"""The OpenAPI document, made from the endpoints and their models."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from ....config.model import Json
from .endpoint import Endpoint

_ERRORS = {
    "400": "The input is wrong; the message names the field.",
    "401": "The admin key is missing or wrong.",
    "404": "There is no such thing.",
    "409": "The change would undo another.",
    "503": "The store failed.",
}


class ErrorDetail(BaseModel):
    message: str


class Error(BaseModel):
    error: ErrorDetail


def document(endpoints: Sequence[Endpoint]) -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Error, "serialization")]
    for each in endpoints:
        if each.takes:
            models.append((each.takes, "validation"))
        if each.returns:
            models.append((each.returns, "serialization"))
    references, definitions = models_json_schema(models, ref_template="#/components/schemas/{model}")
    paths: Json = {}
    for each in endpoints:
        paths.setdefault(f"/api{each.path}", {})[each.method.lower()] = _operation(each, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "tersely management API", "version": version("tersely")},
        "paths": paths,
        "security": [{"adminKey": []}],
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"adminKey": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, references: Any) -> Json:
    def content(model: type[BaseModel], mode: JsonSchemaMode = "serialization") -> Json:
        return {"application/json": {"schema": references[model, mode]}}

    returned = content(endpoint.returns) if endpoint.returns else {"text/plain": {"schema": {"type": "string"}}}
    errors = {status: {"description": text, "content": content(Error)} for status, text in _ERRORS.items()}
    in_path = {"type": "string", "pattern": endpoint.path_pattern}
    in_query = endpoint.query.model_json_schema()["properties"] if endpoint.query else {}
    operation: Json = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True, "schema": in_path}
                for name in re.findall(r"\{(\w+)\}", endpoint.path)
            ),
            *({"name": name, "in": "query", "schema": schema} for name, schema in in_query.items()),
        ],
        "responses": {"200": {"description": "Done.", "content": returned}, **errors},
    }
    if endpoint.takes:
        operation["requestBody"] = {"required": True, "content": content(endpoint.takes, "validation")}
    return operation
