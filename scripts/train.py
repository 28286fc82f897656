from offramp.models.train import train
from offramp.workflow.job import run

run(train)
