from offramp.jobs.plans.to_label import list_to_label
from offramp.workflow.job import run

run(list_to_label)
