from offramp.levels.copies import shrink
from offramp.workflow.job import run

run(shrink)
