from offramp.jobs.models.train import train
from offramp.workflow.costly_products import TrainedModel
from offramp.workflow.job import run

run(train, TrainedModel(revision=0))
