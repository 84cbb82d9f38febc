"""The numbers that steer the planner, each with its origin. `docs/planner.md` has the formulas.

None was measured on a real repository. The measured ones are those that each queue learns for
itself (`history.py`): job timings, flake rates and breakage rates. The rest have these origins:

mirrored  It equals, or follows from, a setting of the generator of made-up days. That is
          `trace.py`, and the benchmark's generator has the same settings. Simulated figures
          therefore cannot show what it costs when a real repository differs.
tuned     Adjusted for short waits on the benchmark's made-up days. There is no log of the trials,
          so the margins are unknown, and this label is inferred from the value and its history.
judged    Chosen by reasoning: a policy, a bound on time or memory, or a guard against noise.
"""

# Priors (history.py, belief.py). A weight is the number of observations that a prior is worth.

# Share of changes that are broken. Mirrored: the generator's default is 5%.
PRIOR_BROKEN = 0.05
PRIOR_BROKEN_WEIGHT = 60  # verdicts; tuned
# Share of runs that flake. Mirrored, loosely: the generator's default is 5%.
PRIOR_FLAKY = 0.04
PRIOR_FLAKY_WEIGHT = 12.5  # reports of a job, times the number of jobs; tuned
# A change may clash with this many that were queued just before it. Mirrored: the generator picks
# the partner among the previous 8.
CLASH_WINDOW = 8
# Odds of each such pair, relative to one broken change. Mirrored: a fifth of the generator's
# breakages are clashes, and 0.2 / 8 = 0.025.
CLASH_ODDS = 0.025
# Likewise, of a change that has passed and is broken now. Judged: it stands for all that the
# model leaves out, and the generator makes none.
RELAPSE_ODDS = 0.002

# Sampling (samples.py, belief.py). All judged, for noise against the time to decide.

SAMPLES = 512  # a probability near 1/2 has a standard error of 0.02, if they are independent
PERMUTATIONS = 251  # events whose keys differ by less than this are drawn independently
BURN_IN = 16  # sweeps of the sampler before its first sample
MAX_FAILURES = 64  # of one job; only the latest are weighed
MAX_FAULTS = 10  # in one sample, besides twice the number that the prior expects
MIN_FLAKE_RATE = 1e-4  # keeps the likelihood finite
MAX_FORECAST_RISK = 0.9  # no change is surely broken, and no run surely flakes, on priors alone

# Ejection (verdict.py, partners.py)

EJECT_PROBABILITY = 0.96  # of being broken; tuned, trading waits against wrong ejections
MAX_FLAKE_PROBABILITY = 0.01  # failures less likely than this to all be flakes are real; judged

# The weight of a change (forecast.py)

AGE_WEIGHT = 0.7  # added for each run's length that it has waited; tuned
MAX_AGE = 8  # run lengths; judged
PRIORITY_WEIGHT = 10  # highest priority over lowest; judged, as made-up days have no priorities

# The value of a run (value.py). Landing a change of weight 1 is worth 1.

PROOF_VALUE = 0.3  # passing it in a run that cannot land, so that later runs can take it; tuned
DOUBT_VALUE = 0.8  # settling whether it is broken, from even odds; tuned
DOUBT_EXPONENT = 0.75  # makes 4p(1 - p) close to the entropy of p; judged
BIT_VALUE = 0.35  # halving the possible explanations, which pays off over several rounds; tuned
SECOND_FAILURE_VALUE = 0.87  # the failure that its ejection still needs; tuned
SLOT_COST = 0.2  # of using a slot for a whole run, for each change that waits per slot; tuned
# A proof is worth less for a change whose risk is below this. Mirrored: it equals PRIOR_BROKEN.
FULL_PROOF_RISK = 0.05
LATE_RUN_DIVISOR = 10  # a late run still leads by the delay over this, so has some value; judged
MIN_CASE_SAMPLES = 24  # a rarer outcome is mostly the noise of sampling; judged
MAX_SUSPECTS = 24  # for each job; judged, as more cost time and change little
MIN_SUSPECT_PROBABILITY = 0.02  # judged, likewise

# Starting and cancelling (choice.py). A gap is a run's length divided by the slots.

# The delay until the next chance to start a run is so many gaps, plus this share of the time
# until the next run ends. Both tuned.
DELAY_GAPS = 1.25
DELAY_SHARE = 0.45
# A new run must gain this share of the delay for each run that would then be going, up to a limit.
# Both tuned, against CI minutes too: with many slots, remote hedges doubled them for nothing.
START_GAIN = 0.04
MAX_START_GAIN = 0.75
UNTIMED_START_DIVISOR = 10  # lowers that bar until a run has been timed; judged
KEEP_GAIN = 0.016  # gaps that a run must save, or be cancelled; tuned
# To take another's slot, a run must save so many times what that one does, plus so many gaps.
# Both tuned.
REPLACE_FACTOR = 1.9
REPLACE_GAIN = 0.97
SUSPECT_RISK = 0.125  # from this risk up, runs are tried with a change and without it; tuned
CLEAR_RISK = 0.02  # below it, a change is as good as proven; judged
MAX_CONSIDERED = 64  # changes for a new run, besides those in runs already; judged, for time
MAX_STARTS = 4  # in one plan, and more follow in the next; judged, for time
MAX_OVERTAKES = 20  # landings of younger changes, until the oldest is in every run; judged

# The number of slots, where the config says `auto` (slots.py). All judged.

BASE_SLOTS = 4  # also the runs that may be started before any of them has shown its jobs
MIN_SLOTS = 2  # while GitHub's write budget is short
MAX_SLOTS = 32
SPARE_SLOTS = 1  # beyond one for each landing, to retry or to find a culprit

# A red trunk (red_trunk.py). All judged: the generator never breaks the trunk.

MAX_TRUNK_TESTS = 6  # of one red commit; after that only a new commit or a PR's own run clears it
TRUNK_BACKOFF = 3  # pause for so many times as long as it has been red, so a few tests span days
DEFAULT_RUN_MINUTES = 60  # the shortest pause, if no run has been timed

# What a history keeps (history.py). All judged, to follow change and to bound what is stored.

MAX_TIMINGS = 50  # also the landings after which a silent job is forgotten
MAX_VERDICTS = 2000  # beyond this, every count is halved
MAX_DAYS = 28
MAX_JOBS = 1000
MAX_EJECTIONS = 64
STEADY_REPORTS = 50  # with no flake among them, a job's failure on a PR is taken as real
