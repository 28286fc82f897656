from offramp.jobs.models.import_model import import_model
from offramp.workflow.job import run

run(import_model)
