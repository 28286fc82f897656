from offramp.data.prepare import prepare
from offramp.workflow.job import run
from offramp.workflow.trained_models import identify_training_images

run(prepare, before=identify_training_images)
