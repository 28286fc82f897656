from offramp.jobs.plans.profile_levels import profile
from offramp.workflow.costly_products import MeasuredCosts
from offramp.workflow.job import run

run(profile, MeasuredCosts(revision=0))
