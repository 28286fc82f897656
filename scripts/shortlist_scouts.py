from offramp.jobs.levels.shortlist_scouts import shortlist_scouts
from offramp.workflow.job import run

run(shortlist_scouts)
