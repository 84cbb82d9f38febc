# For a project that is moving from pytorchbot and Dr. CI. Save as .github/trunkline.yml.
# .github/merge_rules.yaml is used as it is. To keep the old handles, the operator adds
# pytorchbot and pytorchmergebot to TRUNKLINE_ALIASES.

queue:
  # Land on the PR's own checks, as pytorchbot does. Remove this line to test each PR on top of
  # the trunk, which ends land races and costs more CI.
  verify: pr

merge:
  method: squash
  land: push
  squash_message: |
    $title (#$number)

    $body

    Pull Request resolved: $url
    Approved by: $approver_urls
    ghstack dependencies: $stack

    $co_authors

permissions:
  authors_may_merge: true
  force: write
  direct_revert: write

labels:
  required: ["release notes: *", "topic: not user facing"]
  add_on_merge: [ciflow/trunk]
  blocking_issue: ["ci: sev", merge blocking]

failures:
  always_new: ["*lint*"]
  unstable: ["*unstable*"]
  unstable_issue_label: unstable
  suppress:
    - label: suppress-bc-linter
      checks: [bc_linter]
    - label: suppress-api-compatibility-check
      checks: [bc_linter]
  most_excused: 10

internal_review:
  check: Meta Internal-Only Changes Check
  close_landed: true
  landed_labels: [Merged]

summary:
  enabled: true
  links:
    Test results: https://hud.pytorch.org/pr/$number
    Docs preview: https://docs-preview.pytorch.org/pytorch/pytorch/$number/index.html

# Path labels, label_to_label.yml, the tracking issue, ciflow tags and retryable workflows
# come from the files that are already in .github/.
chores:
  title_labels:
    "module: rocm": (?i)\brocm\b
    "module: vulkan": (?i)\bvulkan\b
    ci-no-td: (?i)\b(revert|reland)
  protected_labels: [actionable, skip-pr-sanity-check]
  contributor_label: open source
  cancel_on_close: true
