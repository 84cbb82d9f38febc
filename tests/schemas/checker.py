"""Checks recorded traffic against GitHub's published schemas.

    async with Sandbox(folder, record=True) as github: ...
    assert checker.problems(github.traffic) == []

The schemas come from `npm install` in this folder. Without them the calling test is skipped,
unless CI is set.
"""

import functools
import json
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl

import graphql
import msgspec
import pytest
from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.exceptions import best_match
from jsonschema.validators import extend

PACKAGES = Path(__file__).parent / "node_modules" / "@octokit"
REST = "openapi/generated/api.github.com.json"
WEBHOOKS = "openapi-webhooks/generated/api.github.com.json"
# Any route may refuse a caller, and few list it. Moved repositories are as patchily listed.
UNLISTED_STATUSES = {301, 307, 400, 401, 403, 404, 422}
SLASHED = {"ref", "path", "branch", "basehead", "name"}


def _read(name):
    if not (PACKAGES / name).exists():
        verdict = pytest.fail if os.environ.get("CI") else pytest.skip
        verdict("GitHub's schemas are missing: run `npm install` in tests/schemas")
    return (PACKAGES / name).read_bytes()


class Spec:
    """An OpenAPI 3.0 or 3.1 document."""

    def __init__(self, name):
        self.document = msgspec.json.decode(_read(name))
        if name == REST:
            # Published as a user and an enterprise at once, which no account is.
            account = self.document["components"]["schemas"]["installation"]["properties"][
                "account"
            ]
            account["anyOf"] = account.pop("allOf")
        standard = Draft202012Validator.VALIDATORS

        def or_null(check):
            def keyword(validator, value, instance, schema):
                if instance is not None or not schema.get("nullable"):
                    yield from check(validator, value, instance, schema)

            return keyword

        def follow(validator, _, instance, schema):
            yield from validator.descend(instance, self.resolve(schema))

        # GitHub's `oneOf` branches often overlap, so matching any of them is enough.
        keywords = {**standard, "$ref": follow, "oneOf": standard["anyOf"]}
        nullable = "type", "enum", "allOf", "anyOf", "oneOf", "$ref"
        self._validator = extend(Draft202012Validator, {k: or_null(keywords[k]) for k in nullable})

    def resolve(self, node):
        while "$ref" in node:
            node = functools.reduce(dict.get, node["$ref"].split("/")[1:], self.document)
        return node

    def errors(self, schema, value):
        validator = self._validator(schema, format_checker=FormatChecker(["date-time"]))
        for error in validator.iter_errors(value):
            cause = best_match([error])
            yield f"{cause.json_path}: {cause.message[-200:]}"

    def body_schema(self, node):
        return self.resolve(node).get("content", {}).get("application/json", {}).get("schema")

    def properties(self, schema):
        schema = self.resolve(schema)
        branches = [it for key in ("oneOf", "anyOf", "allOf") for it in schema.get(key, ())]
        return set(schema.get("properties", ())).union(*map(self.properties, branches))


spec = functools.cache(Spec)


@functools.cache
def github_graphql():
    introspection = msgspec.json.decode(_read("graphql-schema/schema.json"))
    return graphql.build_client_schema(introspection.get("data", introspection), assume_valid=True)


@functools.cache
def _operations(method):
    """Patterns and operations, those with the most literal text first."""

    def pattern(template):
        template = template.replace("/contents/{path}", "/contents(/{path})?")
        return re.sub(r"\{(.*?)\}", lambda it: ".*" if it[1] in SLASHED else "[^/]+", template)

    paths = spec(REST).document["paths"]
    ordered = sorted(paths, key=lambda template: -len(re.sub(r"\{.*?\}", "", template)))
    served = (it for it in ordered if method in paths[it])
    return [(re.compile(pattern(it)), paths[it][method]) for it in served]


def operation(method, path):
    return next(
        (it for pattern, it in _operations(method.lower()) if pattern.fullmatch(path)), None
    )


def _request_problems(found, query, raw):
    rest = spec(REST)
    parameters = {it["name"]: it for it in map(rest.resolve, found.get("parameters", ()))}
    for name, value in parse_qsl(query):
        if parameters.get(name, {}).get("in") != "query":
            yield f"unknown parameter {name}"
        elif value not in rest.resolve(parameters[name]["schema"]).get("enum", [value]):
            yield f"parameter {name} cannot be {value}"
    body, wanted = json.loads(raw or "null"), found.get("requestBody", {})
    schema = rest.body_schema(wanted)
    if schema and (body is not None or wanted.get("required")):
        yield from (f"request {error}" for error in rest.errors(schema, body))
    if isinstance(body, dict):
        yield from (f"unknown field {name}" for name in body.keys() - rest.properties(schema or {}))


def _exchange_problems(record):
    rest, (path, _, query), status = spec(REST), record["path"].partition("?"), record["status"]
    if not (found := operation(record["method"], path)):
        yield "GitHub has no such route"
        return
    yield from _request_problems(found, query, record["request"])
    if reply := found["responses"].get(str(status)):
        if status < 300 and (schema := rest.body_schema(reply)):
            yield from (f"reply {error}" for error in rest.errors(schema, record["reply"]))
    elif status not in UNLISTED_STATUSES:
        yield f"GitHub does not answer {status}"


def _webhook_problems(event, payload):
    hooks = spec(WEBHOOKS)
    name = "-".join(filter(None, [event, payload.get("action")])).replace("_", "-")
    if found := hooks.document["webhooks"].get(name):
        yield from hooks.errors(hooks.body_schema(found["post"]["requestBody"]), payload)
    else:
        yield "GitHub has no such webhook"


@functools.cache
def document_problems(query):
    return [error.message for error in graphql.validate(github_graphql(), graphql.parse(query))]


def problems(traffic):
    """All that GitHub's schemas have against these requests, replies and webhooks."""
    lines = set()
    for record in traffic:
        if "event" in record:
            label = f"webhook {record['event']} {record['payload'].get('action', '')}"
            found = _webhook_problems(record["event"], record["payload"])
        elif "graphql" in record:
            label, found = "graphql", document_problems(record["graphql"])
        else:
            label, found = f"{record['method']} {record['path']}", _exchange_problems(record)
        lines.update(f"{label}: {problem}" for problem in found)
    return sorted(lines)
