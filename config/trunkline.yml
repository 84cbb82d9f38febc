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
  # Judged on the PR alone. Example; the default is well-known CLA, DCO, coverage, title and
  # label checks.
  pr_only: [license/cla, codecov/*, changelog]
  # Durations need a unit: s, m, h or d.
  start_timeout: 30m # for a required check to appear
  finish_timeout: 8h # for checks to finish

queue:
  enabled: true # false switches merging off
  slots: 4 # candidates in CI at once
  batch: 8 # most PRs in one landing. Example; the default is no limit by push, 1 by API
  trigger: auto # or push, pull_request: how CI is started on a candidate
  verify: candidate # or pr: land on the PR's own checks, untested against the newest trunk
  timeout: 3d # from the command to the landing

merge:
  method: squash # or merge, rebase. Example; the default is the first that is allowed
  land: auto # or push, api. auto pushes if the method is merge and the App may push
  # Messages may use $title, $number, $body, $url, $author, $branch, $approvers,
  # $approver_urls, $co_authors and $stack. Write $$ for a dollar sign.
  merge_message: |
    Merge pull request #$number: $title

    $body
  squash_message: |
    $title (#$number)

    $body

    $co_authors

permissions:
  authors_may_merge: false # true lets an author without write access merge their approved head
  force: admin # or write: who may use `merge -f`
  direct_revert: admin # or write: whose `revert` lands at once, without CI
