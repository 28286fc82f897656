from offramp.jobs.levels.tune_scout import tune_scout
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

run(tune_scout, Reuse(revision=1))
