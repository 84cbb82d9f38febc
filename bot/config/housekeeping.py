"""The `chores` section of the config."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from bot.config.fields import NamePattern, Section
from bot.patterns import check_regex

CI_LABEL_PREFIX = "ciflow/"


def _check_ci_label(label: str) -> str:
    if not label.lower().startswith(CI_LABEL_PREFIX):
        raise ValueError(f"a label that keeps a tag starts with `{CI_LABEL_PREFIX}`")
    return label


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value or ()


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _without_hash(value: object) -> object:
    return value.strip().removeprefix("#") if isinstance(value, str) else value


LabelName = Annotated[NamePattern, StringConstraints(max_length=50)]
IssueNumber = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_without_hash)]
Regex = Annotated[str, StringConstraints(min_length=1), AfterValidator(check_regex)]
Login = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^@?[\w-]+(/[\w-]+)?$")]
Logins = Annotated[tuple[Login, ...], BeforeValidator(_words)]
Regexes = Annotated[tuple[Regex, ...], BeforeValidator(_one_or_more)]
Welcome = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


class TemplateSection(Section):
    """A section that each PR's description must have."""

    heading: NamePattern
    """The heading's text, without its `#` marks."""
    choices: tuple[NamePattern, ...] = ()
    """The values allowed, of which the author lists one or more. By default any text will do."""


class HousekeepingConfig(Section):
    """Pull request housekeeping."""

    title_labels: dict[LabelName, Regexes] = Field(default_factory=dict)
    """For each label, regular expressions that add it when one is found in the title."""
    protected_labels: tuple[NamePattern, ...] = ()
    """Labels for writers only, on top of those that start CI, pass a gate or lift a block."""
    cc: dict[LabelName, Logins] = Field(default_factory=dict)
    """For each label, the people and teams to name on the description's `cc` line."""
    tracking_issue: IssueNumber | None = None
    """An issue that lists more subscriptions, as bullets of the form `* label @a @b`."""
    request_reviews: bool = True
    """Whether to ask the owners in CODEOWNERS for a review where GitHub has not."""
    ci_tags: tuple[Annotated[NamePattern, AfterValidator(_check_ci_label)], ...] = ()
    """The `ciflow/` labels that keep a tag, `LABEL/NUMBER`, on the PR's head."""
    welcome: Welcome | None = None
    """A comment for each new PR. It may use $author and $number."""
    contributor_label: LabelName | None = None
    """A label for new PRs whose author has no write access."""
    template: tuple[TemplateSection, ...] = ()
    """The sections that a PR's description must have, in order."""
    template_check: NamePattern = "PR Template"
    """The name of the check that reports on `template`."""
    retry_workflows: tuple[NamePattern, ...] = ()
    """Workflows whose infrastructure failures are retried once."""
    cancel_on_close: bool = False
    """Whether to cancel a PR's workflow runs when a person closes it unmerged."""
