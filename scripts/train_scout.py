from offramp.models.scouts import train_scout
from offramp.workflow.job import run

run(train_scout)
