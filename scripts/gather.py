from offramp.workflow.gathering import gather
from offramp.workflow.job import run

run(gather)
