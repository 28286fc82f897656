from offramp.jobs.data.find_classes import find_classes
from offramp.workflow.job import run

run(find_classes)
