from collections import defaultdict
from typing import get_args

from ninja.openapi.schema import OpenAPISchema

from roles_app.api import schemas
from roles_app.models import Delegation, InboxItem
from roles_app.site.http.api import api


def test_no_two_schemas_share_a_name(monkeypatch):
    """The document has one schema for each name, and silently keeps the last."""
    shapes, add = defaultdict(set), OpenAPISchema.add_schema_definitions

    def note(self, definitions):
        for name, schema in definitions.items():
            shapes[name].add(frozenset(schema.get("properties") or schema.get("enum", ())))
        add(self, definitions)

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", note)
    api.get_openapi_schema(path_prefix="")
    assert "Delegation" in shapes
    assert {name: found for name, found in shapes.items() if len(found) > 1} == {}


def test_the_documented_words_are_those_of_the_tables():
    assert set(get_args(schemas.DelegationStatus)) == set(Delegation.Status.values)
    assert set(get_args(schemas.ItemType)) == set(InboxItem.Type.values)
