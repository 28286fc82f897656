from offramp.jobs.levels.train_heads import train_heads
from offramp.workflow.job import run

run(train_heads)
