from offramp.models.train import train
from offramp.workflow.job import run
from offramp.workflow.trained_models import TrainedModel

run(train, TrainedModel(revision=0))
