"""Names under which well-known services and actions report.

A match exempts a check from candidates, so each pattern is narrow: `cla*` would take in `clang`.
"""

COVERAGE_REPORTS = (
    "codecov/*",
    "coverage/coveralls*",
    "Coveralls - *",
    "Codacy Coverage Variation",
    "Codacy Diff Coverage",
)
CONTRIBUTOR_AGREEMENTS = (
    *("CLA", "CLA?Check", "* CLA Check", "CLA?Signed", "CLAAssistant", "CLA?Assistant"),
    *("EasyCLA", "license/cla", "cla/google", "verification/cla-signed"),
    *("DCO", "DCO?Check"),
)
TITLE_AND_LABEL_LINT = (
    *("Semantic Pull Request", "PR?Title", "PR?Title?Check", "PR Title Convention"),
    *("Validate?PR?Title", "Check?PR?Title", "Lint?PR?Title"),
    *("Check?Labels", "Label?Check", "Required?Labels", "Labeler"),
)
PR_ONLY = (*CONTRIBUTOR_AGREEMENTS, *COVERAGE_REPORTS, *TITLE_AND_LABEL_LINT)
