from offramp.jobs.report import write_report
from offramp.workflow.job import run

# It also shows the warnings of jobs that are not its direct inputs.
run(write_report, reuse=None)
