from offramp.jobs.find_classes import find_classes
from offramp.workflow.job import run

run(find_classes)
