from offramp.devices.profile import profile
from offramp.workflow.job import run
from offramp.workflow.reuse import Reuse

run(profile, Reuse(revision=1))
