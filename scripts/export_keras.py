from offramp.models.export import export
from offramp.workflow.job import run

run(export)
