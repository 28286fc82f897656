from offramp.jobs.models.fine_tune import fine_tune
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

run(fine_tune, Reuse(revision=1))
