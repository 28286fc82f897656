from offramp.jobs.levels.cache_features import cache_features
from offramp.workflow.job import run

run(cache_features)
