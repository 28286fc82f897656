from offramp.devices.profile import profile
from offramp.workflow.job import run

run(profile)
