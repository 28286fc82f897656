from offramp.jobs.models.export_source import export_source
from offramp.workflow.job import run

run(export_source)
