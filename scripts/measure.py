from offramp.devices.measure import measure_plans
from offramp.workflow.job import run

run(measure_plans)
