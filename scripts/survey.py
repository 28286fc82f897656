from offramp.jobs.data.survey import survey
from offramp.workflow.job import run

run(survey)
