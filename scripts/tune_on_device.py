from offramp.search.on_device import tune_on_device
from offramp.workflow.job import run

run(tune_on_device)
