from offramp.devices.deploy import deploy
from offramp.workflow.job import run

run(deploy)
