# Save as .github/trunkline.yml on the default branch. The file and every key are optional.
# Values are the defaults, unless marked as an example.

checks:
  # Write `job` or `workflow / job`. Case is ignored; `*` and `?` are wildcards.
  # Put quotes around a name that starts with `*`. A list replaces its default.

  # Must report and pass, on top of the branch's own required checks. Example.
  required: [test, "CI / build (*)"]
  # Only `merge -g` waits for these. Example; the default is well-known coverage reports.
  optional: [codecov/*, benchmarks]
  # Required on candidates. Example; the default is the PR's required checks or, with none,
  # all that succeeded on it.
  queue: [test]
  # Judged on the PR alone, besides well-known CLA, DCO, coverage, title and label checks, and the
  # jobs whose workflows show that they judge only the PR. Example; the default is none.
  pr_only: [changelog]
  # Durations need a unit: s, m, h or d.
  rerun: true # a PR's failed job that may be a flake is rerun once
  start_timeout: 30m # for a required check to appear
  finish_timeout: 8h # for checks to finish

queue:
  enabled: true # false switches merging off
  slots: auto # or how many candidates may be in CI at once
  batch: 8 # most PRs in one landing. Example; the default is no limit by push, 1 by API
  trigger: auto # or push, pull_request: how CI is started on a candidate
  verify: candidate # or pr: land on the PR's own checks, untested against the newest trunk
  timeout: 3d # from the command to the landing
  check_run: true # a check run, `Trunkline`, on each queued PR says what it waits for

merge:
  method: squash # or merge, rebase. Example; the default is the first that is allowed
  land: auto # or push, api. auto pushes if the method is merge and the App may push
  # Messages may use $title, $number, $body, $url, $author, $branch, $approvers,
  # $approver_urls, $co_authors, $commits and $stack. Write $$ for a dollar sign.
  # Left blank, they follow the repository's settings for its merge button.
  merge_message: # such as "Merge pull request #$number: $title\n\n$body"
  squash_message: # such as "$title (#$number)\n\n$body\n\n$commits"

permissions:
  authors_may_merge: false # true lets an author without write access merge their approved head
  force: admin # or write: who may use `merge -f`
  direct_revert: admin # or write: whose `revert` lands at once, without CI

labels: # All four are examples; by default labels play no part in merging.
  required: ["release notes: *", trivial] # a PR needs a label that fits one of these
  forbidden: [do not merge]
  add_on_merge: [full ci] # added at `merge`; the CI that they start is waited for
  blocking_issue: [outage] # an open issue with all of these holds the queue

failures: # What plain `merge` lands past. A required check is never excused.
  broken_trunk: true # excuse a job that fails with the same errors on the merge base
  always_new: ["*lint*"] # never blamed on the trunk or on a flaky error. Example
  unstable: [nightly] # neither waited for nor counted. Example
  # An open issue with this label, titled `UNSTABLE workflow / job`, marks that job. Example.
  unstable_issue_label: unstable
  flaky: # excused on a PR, never on a candidate. Example
    - check: "test*"
      errors: [Connection reset by peer]
  suppress: # a label that excuses checks on its PR. Example
    - label: breaking change
      checks: [api-compatibility]
  most_excused: 10 # with more flaky and broken-trunk failures than this, all of them count

internal_review:
  check: Internal Changes # a PR with a `Differential Revision:` link waits for it. Example
  close_landed: false # true closes a PR whose `Pull Request resolved:` commit others push
  landed_labels: [merged] # added when it is closed in that way. Example

summary:
  enabled: false # true keeps one comment on each PR that sorts its failures
  opt_out_label: no-ci-summary
  links: # addresses may use $number and $head. Example
    Docs preview: https://docs.example.com/pr/$number/

chores: # see docs/housekeeping.md
  title_labels: {} # label: [regular expressions]
  protected_labels: [] # for writers only, on top of those that start CI, pass a gate or lift a block
  cc: {} # label: [people and teams]
  tracking_issue: # an issue with bullets of the form `* label @a @b`
  request_reviews: true # ask the owners in CODEOWNERS where GitHub has not
  ci_tags: [] # `ciflow/` labels that keep a tag on the PR's head
  welcome: # a comment for each new PR; may use $author and $number
  contributor_label: # for new PRs whose author has no write access
  template: [] # the description's sections, each a `heading` and perhaps `choices`
  template_check: PR Template
  retry_workflows: [] # their infrastructure failures are retried once
  cancel_on_close: false # cancel a PR's workflow runs when a person closes it
