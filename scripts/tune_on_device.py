from offramp.jobs.plans.tune_on_device import tune_on_device
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

run(tune_on_device, Reuse(revision=1))
