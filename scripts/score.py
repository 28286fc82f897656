from offramp.levels.scoring import score
from offramp.workflow.job import run

run(score)
