"""The settings in a repository's config file. Each field's docstring is its description."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from bot.config.document import parse_document
from bot.config.fields import Duration, MessageTemplate, NamePattern, Section, Slots
from bot.config.housekeeping import HousekeepingConfig
from bot.config.known_checks import COVERAGE_REPORTS
from bot.config.policy_sections import (
    FailuresConfig,
    InternalReviewConfig,
    LabelsConfig,
    SummaryConfig,
)

CONFIG_PATH = ".github/trunkline.yml"


class ChecksConfig(Section):
    """Which checks count. Write `job` or `workflow / job`; `*` and `?` are wildcards."""

    required: tuple[NamePattern, ...] = ()
    """Checks that must report and pass, on top of the branch's own required checks."""
    optional: tuple[NamePattern, ...] = COVERAGE_REPORTS
    """Checks that only `merge -g` waits for, unless they are required. A job listed here may
    also run only on `merge_group`."""
    queue: tuple[NamePattern, ...] | None = None
    """Checks required on candidates. By default the PR's required checks or, with none, all that
    succeeded on it."""
    pr_only: tuple[NamePattern, ...] = ()
    """More checks to judge on the PR alone, besides well-known CLA, DCO, coverage and title checks
    and the jobs whose workflows show that they judge only the PR."""

    rerun: bool = True
    """Whether a PR's failed job that may be a flake is rerun once before the merge is refused."""

    start_timeout: Duration = timedelta(minutes=30)
    """How long to wait for a required check to appear."""
    finish_timeout: Duration = timedelta(hours=8)
    """How long to wait for checks to finish."""


class QueueConfig(Section):
    """How queued PRs are tested."""

    enabled: bool = True
    """Whether the bot merges in this repository."""
    slots: Slots = "auto"
    """Candidates in CI at once. `auto` follows the queue's length and how soon jobs get runners."""
    batch: int | None = Field(default=None, ge=1, le=10_000)
    """Most PRs in one landing. By default there is no limit by push, and 1 by the merge API."""
    trigger: Literal["auto", "push", "pull_request"] = "auto"
    """How CI is started on a candidate. `auto` reads the repository's workflows."""
    verify: Literal["candidate", "pr"] = "candidate"
    """`candidate` tests each PR on top of the trunk; `pr` lands on the PR's own checks."""
    timeout: Duration = timedelta(days=3)
    """How long a merge may take in all, from the command to the landing."""
    check_run: bool = True
    """Whether each queued PR gets a check run, `Trunkline`, that says what it waits for."""


class MergeConfig(Section):
    """How PRs land. Messages may use $title, $number, $body, $url, $author, $branch, $approvers,
    $approver_urls, $co_authors, $commits and $stack."""

    method: Literal["merge", "squash", "rebase"] | None = None
    """By default the first of these that the repository and its rules allow."""
    land: Literal["auto", "push", "api"] = "auto"
    """By one push, or through the merge API. `auto` pushes if the method is `merge` and the App
    may push."""
    merge_message: MessageTemplate | None = None
    """The message of a merge commit. By default, what the repository's merge button writes."""
    squash_message: MessageTemplate | None = None
    """The message of a squashed commit, by default the button's. Trailers are added to it."""


class PermissionsConfig(Section):
    """Who may do what."""

    authors_may_merge: bool = False
    """Whether an author without write access may `merge` their own approved head."""
    force: Literal["admin", "write"] = "admin"
    """The access that `merge -f` needs."""
    direct_revert: Literal["admin", "write"] = "admin"
    """The access needed for a `revert` to land at once, without CI."""


class Config(Section):
    """Trunkline's settings for one repository, read from its default branch."""

    checks: ChecksConfig = ChecksConfig()
    """Which checks count, and how long to wait for them."""
    queue: QueueConfig = QueueConfig()
    """How queued PRs are tested."""
    merge: MergeConfig = MergeConfig()
    """How PRs land."""
    permissions: PermissionsConfig = PermissionsConfig()
    """Who may do what."""
    labels: LabelsConfig = LabelsConfig()
    """Labels that bear on merging."""
    failures: FailuresConfig = FailuresConfig()
    """Which failures plain `merge` lands past."""
    internal_review: InternalReviewConfig = InternalReviewConfig()
    """PRs that are also reviewed outside GitHub."""
    summary: SummaryConfig = SummaryConfig()
    """The CI summary comment."""
    chores: HousekeepingConfig = HousekeepingConfig()
    """Pull request housekeeping. Each chore is off until it is set."""


def parse_config(data: bytes | None) -> Config:
    """The settings in `data`, or the defaults where there is no file. Raises `ConfigError`."""
    return Config() if data is None else parse_document(data, Config)
