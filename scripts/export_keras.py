from offramp.jobs.models.export_keras import export_keras
from offramp.workflow.job import run

run(export_keras)
