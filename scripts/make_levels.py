from offramp.levels.library import make_levels
from offramp.workflow.job import run

run(make_levels)
