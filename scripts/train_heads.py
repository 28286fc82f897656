from offramp.models.heads import train_heads
from offramp.workflow.job import run

run(train_heads)
