from offramp.jobs.levels.score import score
from offramp.workflow.job import run

run(score)
