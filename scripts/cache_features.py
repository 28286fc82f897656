from offramp.levels.features import cache_features
from offramp.workflow.job import run

run(cache_features)
