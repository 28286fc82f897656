from offramp.jobs.data.find_geometry import find_geometry
from offramp.workflow.job import run

run(find_geometry)
