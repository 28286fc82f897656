from offramp.jobs.levels.make_levels import make_levels
from offramp.workflow.job import run

run(make_levels)
