from offramp.graphs.shrinking import shrink
from offramp.workflow.job import run

run(shrink)
