from offramp.jobs.plans.tune import tune_plans
from offramp.workflow.job import run

run(tune_plans)
