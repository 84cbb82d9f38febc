"""The sample project, a shop's checkout, and the changes that people propose to it."""

from __future__ import annotations

from dataclasses import dataclass

WORKFLOW = """\
name: CI
on:
  pull_request:
  push:
    branches: [main]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python -m unittest
"""

TITLE_WORKFLOW = """\
name: Title
on:
  pull_request:
    types: [opened, edited, synchronize]
jobs:
  title:
    runs-on: ubuntu-latest
    steps:
      - run: python -c "import os, re; assert re.match('(feat|fix|refactor):', os.environ['TITLE'])"
        env:
          TITLE: ${{ github.event.pull_request.title }}
"""


@dataclass(frozen=True)
class DemoPull:
    title: str
    branch: str
    files: dict[str, str]


def module(name: str, source: str, call: str, expected: object) -> dict[str, str]:
    """A module, and a test that one call of it gives the expected value."""
    test = (
        f"import unittest\n\nimport {name}\n\n\n"
        "class Test(unittest.TestCase):\n"
        f"    def test_{name}(self):\n"
        f"        self.assertEqual({name}.{call}, {expected!r})\n"
    )
    return {f"{name}.py": source, f"test_{name}.py": test}


def _cart(function: str) -> dict[str, str]:
    source = f"def {function}(prices):\n    return sum(prices)\n"
    return module("cart", source, f"{function}([300, 450])", 750)


def _discount(formula: str, price: int, expected: int) -> dict[str, str]:
    source = f"def apply(price, percent):\n    return {formula}\n"
    return module("discount", source, f"apply({price}, 10)", expected)


START = {
    ".github/workflows/ci.yml": WORKFLOW,
    ".github/workflows/title.yml": TITLE_WORKFLOW,
} | _cart("total")

DISCOUNT = DemoPull(
    "feat: add discounts", "discount", _discount("price * (100 - percent) / 100", 500, 450)
)
ROUNDING = DemoPull(
    "fix: round to whole cents", "discount", _discount("price * (100 - percent) // 100", 999, 899)
)
RENAME = DemoPull("refactor: rename total() to subtotal()", "rename", _cart("subtotal"))
SHIPPING = DemoPull(
    "feat: ship large orders for free",
    "shipping",
    module("shipping", "def fee(price):\n    return 0 if price > 5000 else 499\n", "fee(6000)", 0),
)
RECEIPT = DemoPull(
    "feat: print total() on the receipt",
    "receipt",
    module(
        "receipt",
        'import cart\n\n\ndef line(prices):\n    return f"Total: {cart.total(prices)}"\n',
        "line([300, 450])",
        "Total: 750",
    ),
)
TAX = DemoPull(
    "feat: add sales tax",
    "tax",
    module("tax", "def on(price):\n    return price * 8 // 100\n", "on(1000)", 80),
)
