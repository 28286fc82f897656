from offramp.jobs.plans.bundle import bundle_row
from offramp.workflow.job import run

run(bundle_row)
