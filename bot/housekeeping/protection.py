"""Which labels are for writers only."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bot.config.housekeeping import CI_LABEL_PREFIX
from bot.config.model import Config
from bot.gate.policy import guarded_labels
from bot.housekeeping.files import Implication
from bot.patterns import matches_name

# Other bots commonly merge, test or waive on these.
WELL_KNOWN = (
    *(f"{CI_LABEL_PREFIX}*", "lgtm", "approved", "automerge", "auto?merge"),
    *("ok?to?test", "safe?to?test", "run?ci", "skip*", "suppress*"),
)


def configured_patterns(config: Config) -> tuple[str, ...]:
    return *WELL_KNOWN, *config.chores.protected_labels, *guarded_labels(config)


def permitting_patterns(config: Config) -> list[str]:
    """The protected patterns, less those that only block and `ciflow/`, which waits anyway."""
    patterns = list(configured_patterns(config))
    for blocking in (*config.labels.forbidden, *config.labels.blocking_issue):
        patterns.remove(blocking)  # once: it may be listed for another reason too
    return [pattern for pattern in patterns if not pattern.lower().startswith(CI_LABEL_PREFIX)]


class Protection:
    """A set of protected labels, with all that lead to them by `label_to_label.yml`."""

    def __init__(self, patterns: Iterable[str], implications: Sequence[Implication] = ()) -> None:
        self._patterns = tuple(patterns)
        causes: dict[str, set[str]] = defaultdict(set)
        for rule in implications:
            for label in rule.then:
                causes[label.lower()].update(map(str.lower, (*rule.any, *rule.all)))
        self._leading: set[str] = set()
        pending = list(filter(self.covers, causes))
        while pending:
            new = causes.pop(pending.pop(), set()) - self._leading
            self._leading |= new
            pending += new

    def covers(self, label: str) -> bool:
        return label.lower() in self._leading or any(
            matches_name(pattern, label) for pattern in self._patterns
        )
