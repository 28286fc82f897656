from offramp.jobs.levels.cache_logits import cache_logits
from offramp.workflow.job import run

run(cache_logits)
