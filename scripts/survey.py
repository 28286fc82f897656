from offramp.jobs.survey import survey
from offramp.workflow.job import run

run(survey)
