from offramp.report.page import write_report
from offramp.workflow.job import run

run(write_report, beside=["report.html", "summary.csv"])
