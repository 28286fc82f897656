from offramp.data.prepare import prepare
from offramp.workflow.job import run

run(prepare)
