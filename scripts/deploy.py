from offramp.jobs.plans.deploy import deploy
from offramp.workflow.job import run

run(deploy)
