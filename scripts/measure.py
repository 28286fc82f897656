from offramp.jobs.plans.measure import measure_plans
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

run(measure_plans, Reuse(revision=1))
