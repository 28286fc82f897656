from offramp.bundle.on_request import bundle_row
from offramp.workflow.job import run

run(bundle_row)
