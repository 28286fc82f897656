from offramp.jobs.plans.recommend import recommend_plan
from offramp.workflow.job import run

run(recommend_plan)
