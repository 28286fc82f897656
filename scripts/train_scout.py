from offramp.jobs.levels.train_scout import train_scout
from offramp.workflow.job import run

run(train_scout)
