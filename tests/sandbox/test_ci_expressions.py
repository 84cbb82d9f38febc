import json

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from bot.sandbox.ci import expressions, values
from bot.sandbox.ci.expressions import UNKNOWN, Partial
from bot.sandbox.ci.values import WorkflowError

NAMES = {
    "pr": {"Title": "Fix it", "labels": [{"name": "Bug"}, {"name": "ui"}, {}], "no-body": None},
    "needs": {"a": {"result": "success", "tags": [1, 2]}, "b": {"result": "failure", "tags": [3]}},
    "steps": Partial(),
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("'It''s'", "It's"),
        ("0xff", 255),
        ("-2.5e-1", -0.25),
        ("null == 0 && '' == false && ' 1 ' == true", True),
        ("'true' == true", False),
        ("'abc' == 'ABC'", True),
        ("'10' < '9' && '10' > 9", True),
        ("'x' < 1 || 'x' >= 1", False),
        ("pr == pr && fromJSON('{}') != fromJSON('{}')", True),
        ("!'false'", False),
        ("!1 == 0", True),
        ("1 || 0 && 0", 1),
        ("'' || 'other'", "other"),
        ("fromJSON('[]') && 'an empty array is true'", "an empty array is true"),
        ("false && fromJSON('')", False),
        ("PR.title", "Fix it"),
        ("pr['labels'][1].name", "ui"),
        ("pr.labels[7].name || pr.no-body.deeper", None),
        ("pr.labels.*.name", ["Bug", "ui"]),
        ("needs.*.tags[*]", [1, 2, 3]),
        ("contains(needs.*.result, 'FAILURE')", True),
        ("contains(pr.labels.*.name, 'bu')", False),
        ("contains(pr.title, 'X I') && startsWith(123, 1) && endsWith(pr.title, 'IT')", True),
        ("format('{{{0}}} {1}{2}', 1.0, true, null)", "{1} true"),
        ("join(pr.labels.*.name)", "Bug,ui"),
        ("join('one', ', ')", "one"),
        ("toJSON(needs.b.tags)", "[\n  3\n]"),
        ("case(false, 'a', true, 'b', fromJSON(''))", "b"),
        ("case(false, 'a', 'b')", "b"),
        ("steps.a.outputs.b == 'x'", UNKNOWN),
        ("steps.a.outputs.b && false", False),
        ("contains(steps.*.outcome, 'failure')", UNKNOWN),
    ],
)
def test_values(source, value):
    found = expressions.evaluate(source, NAMES)
    assert (found, isinstance(found, bool)) == (value, isinstance(value, bool))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('"double"', "not an expression"),
        ("1 + 1", "not an expression"),
        ("false && secrets.TOKEN", "`secrets` is not available"),
        ("contains('a')", "no function of 1 arguments"),
        ("format('{1}', 'a')", "nothing to put"),
        ("fromJSON('')", "not JSON"),
        ("case(true, 1)", "pairs"),
    ],
)
def test_mistakes_are_named(source, cause):
    with pytest.raises(WorkflowError, match=cause):
        expressions.evaluate(source, NAMES)


def test_templates():
    assert expressions.expand("${{ needs.a.tags }}", NAMES) == [1, 2]
    assert expressions.expand("${{ '}}' }}-${{ null }}-${{\n 1 == 1 }}", NAMES) == "}}--true"
    assert expressions.can_hold("${{ false }} && false", expressions.status_functions())  # is text


def literal(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else json.dumps(value)


SCALARS = st.none() | st.booleans() | st.integers(-9, 9) | st.text("aA1 '}{$", max_size=4)
# Each formula comes with the value that Python's own `and`, `or` and `not` give it.
FORMULAS = st.recursive(
    SCALARS.map(lambda it: (literal(it), it)),
    lambda inner: st.one_of(
        inner.map(lambda a: (f"!{a[0]}", not a[1])),
        st.builds(lambda a, b: (f"({a[0]} && {b[0]})", a[1] and b[1]), inner, inner),
        st.builds(lambda a, b: (f"({a[0]}||{b[0]})", a[1] or b[1]), inner, inner),
        inner.map(lambda a: (f"fromJSON(toJSON({a[0]}))", a[1])),
    ),
    max_leaves=8,
)


@seed(1)
@settings(max_examples=150, deadline=None, database=None)
@given(FORMULAS, FORMULAS)
def test_formulas_keep_the_laws_of_logic_and_order(one, other):
    (a, value), (b, _) = one, other

    def holds(source):
        return expressions.evaluate(source, {})

    assert repr(holds(a)) == repr(value)
    assert expressions.render(f"<${{{{ {a} }}}}>", {}) == f"<{values.text(value)}>"
    assert holds(f"{a} == {a}")
    assert holds(f"{a} == {b}") == holds(f"{b} == {a}") != holds(f"{a} != {b}")
    assert holds(f"{a} <= {b}") == holds(f"{b} > {a} || {a} == {b}")


@seed(1)
@settings(max_examples=200, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*"()[].*!,<1'", "==", "&&", "pr", "'a'", "join(", "always", "toJSON("]),
        max_size=7,
    )
)
def test_any_text_gives_a_value_or_a_clear_error(pieces):
    try:
        value = expressions.evaluate("".join(pieces), NAMES | expressions.status_functions())
    except WorkflowError as error:
        assert str(error)
    else:
        assert json.loads(json.dumps(value)) == value
