from offramp.levels.teacher import cache_logits
from offramp.workflow.job import run

run(cache_logits)
