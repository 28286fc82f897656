from offramp.jobs.deploy import deploy
from offramp.workflow.job import run

run(deploy)
