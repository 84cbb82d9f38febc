import graphql
import pytest

from bot.github.documents import document, operations
from bot.sandbox import Sandbox, api, events
from bot.sandbox.graph.endpoint import schema
from tests.schemas import checker, tour


async def test_a_tour_of_every_route_and_webhook_fits_githubs_schemas(tmp_path):
    async with Sandbox(tmp_path, record=True) as github:
        await tour.take(github)
    traffic = github.traffic
    requests = [(it["method"], it["path"].partition("?")[0]) for it in traffic if "path" in it]
    visited = {api.find_route(*request)[0] for request in requests}
    assert [(it.method, it.template) for it in api.ROUTES if it not in visited] == []
    sent = {it["event"] for it in traffic if "event" in it}
    assert sent == {*events.PERMISSIONS, "installation", "installation_repositories"}
    assert "\n".join(checker.problems(traffic)) == ""


def test_the_sandbox_takes_only_query_parameters_that_github_has():
    rest = checker.spec(checker.REST)
    for route in api.ROUTES:
        found = checker.operation(route.method, route.template)
        known = {rest.resolve(it)["name"] for it in found.get("parameters", ())}
        assert route.query - {"page", "per_page"} <= known, route.template


def test_the_sandboxs_graphql_schema_is_a_subset_of_githubs():
    real = checker.github_graphql().type_map
    for name, ours in schema().type_map.items():
        theirs = real[name]
        assert type(ours) is type(theirs), name
        for part in "interfaces", "types", "values":
            assert {*map(str, getattr(ours, part, ()))} <= {*map(str, getattr(theirs, part, ()))}, (
                name
            )
        for key, field in getattr(ours, "fields", {}).items():
            assert str(field.type) == str(theirs.fields[key].type), (name, key)
            if isinstance(field, graphql.GraphQLField):
                arguments = theirs.fields[key].args
                assert {(k, str(it.type)) for k, it in field.args.items()} <= {
                    (k, str(it.type)) for k, it in arguments.items()
                }, (name, key)
                required = {k for k, it in arguments.items() if graphql.is_required_argument(it)}
                assert required <= field.args.keys(), (name, key)


def test_the_bots_queries_are_valid_on_github_and_on_the_sandbox():
    for name in operations():
        text = document(name).text
        assert checker.document_problems(text) == []
        assert graphql.validate(schema(), graphql.parse(text)) == []


def exchange(method, path, request=b"", status=404, reply=None):
    path = "/repos/o/r/" + path
    return {"method": method, "path": path, "request": request, "status": status, "reply": reply}


@pytest.mark.parametrize(
    ("record", "complaint"),
    [
        (exchange("PATCH", "git/ref/heads/main"), "no such route"),
        (exchange("GET", "pulls?label=x"), "unknown parameter label"),
        (exchange("GET", "pulls?state=merged"), "cannot be merged"),
        (exchange("PUT", "pulls/1/merge", b'{"method": "squash"}'), "unknown field method"),
        (exchange("PUT", "pulls/1/merge", b'{"merge_method": "ff"}'), "'ff' is not one of"),
        (exchange("GET", "pulls/1", status=200, reply={}), "'head' is a required property"),
        (exchange("GET", "pulls/1", status=201), "does not answer 201"),
        ({"event": "push", "payload": {}}, "'ref' is a required property"),
        ({"graphql": "{ viewer { handle } }"}, "Cannot query field 'handle'"),
    ],
)
def test_the_checker_notices(record, complaint):
    assert complaint in "\n".join(checker.problems([record]))
