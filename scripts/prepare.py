from offramp.jobs.data.prepare import prepare
from offramp.workflow.costly_products import complete_old_records
from offramp.workflow.job import run

run(prepare, before=complete_old_records)
