"""The sections of the config on labels, failures, internal reviews and the CI summary."""

from typing import Annotated

from pydantic import Field, StringConstraints

from bot.config.fields import NamePattern, Section

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
WebAddress = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=500, pattern=r"^https?://\S+$")
]


class LabelsConfig(Section):
    """Labels that bear on merging. Case is ignored."""

    required: tuple[NamePattern, ...] = ()
    """A PR needs a label that fits one of these, chosen by a writer. `*` and `?` are wildcards."""
    forbidden: tuple[NamePattern, ...] = ()
    """A PR with a label that fits one of these is refused."""
    add_on_merge: tuple[Label, ...] = ()
    """Added at `merge` to start more CI, which is then waited for."""
    blocking_issue: tuple[Label, ...] = ()
    """An open issue with all of these labels holds the queue."""


class FlakyRule(Section):
    """Errors that are known to come and go."""

    check: NamePattern = "*"
    """The checks that the rule is for."""
    errors: tuple[NamePattern, ...]
    """Text found in the error line. Each error of the job must fit some rule."""


class Suppression(Section):
    """A label that excuses some checks on its PR."""

    label: Label
    """The PR's label. It counts only if a writer chose it."""
    checks: tuple[NamePattern, ...]
    """The checks that it excuses, on the PR and never on a candidate."""


class FailuresConfig(Section):
    """Which failures plain `merge` lands past. A required check is never excused."""

    broken_trunk: bool = True
    """Whether to excuse a job that fails with the same errors on the merge base."""
    always_new: tuple[NamePattern, ...] = ()
    """Checks that are never blamed on the trunk or on a flaky error."""
    unstable: tuple[NamePattern, ...] = ()
    """Checks that are neither waited for nor counted."""
    unstable_issue_label: Label | None = None
    """A writer's open issue with this label, titled `UNSTABLE workflow / job`, marks that job."""
    flaky: tuple[FlakyRule, ...] = Field(default=(), max_length=200)
    """Errors that are excused on a PR, though never on a candidate."""
    suppress: tuple[Suppression, ...] = ()
    """Labels that excuse checks on their PR."""
    most_excused: int = Field(default=10, ge=0, le=1_000)
    """With more flaky and broken-trunk failures than this, all of them count."""


class InternalReviewConfig(Section):
    """PRs that are also reviewed, and may land, in a system outside GitHub."""

    check: NamePattern | None = None
    """A PR with a `Differential Revision:` link waits until this check has succeeded."""
    close_landed: bool = False
    """Whether to close a PR when someone else pushes a commit with its `Pull Request resolved:`
    line to the trunk."""
    landed_labels: tuple[Label, ...] = ()
    """Added to a PR that is closed in that way."""


class SummaryConfig(Section):
    """One comment on each PR that sorts its failures."""

    enabled: bool = False
    """Whether the bot posts the comment."""
    opt_out_label: Label = "no-ci-summary"
    """A PR with this label, or with `<!-- no-ci-summary -->` in its description, gets none."""
    links: dict[Label, WebAddress] = Field(default={}, max_length=10)
    """Helpful links, as `text: address`. An address may use $number and $head."""
