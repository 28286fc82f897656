import os
import re
import sys
import time
from pathlib import Path

from offramp.config.dataset import Source
from offramp.config.promise import Promise
from offramp.config.search import Objective
from offramp.config.training import Training
from offramp.terminal import following
from offramp.workflow import photo_needs, session, state
from offramp.workflow.boards import board_resource, runtime_packages
from offramp.workflow.spec import command, job_spec, part

HOME = Path(str(workflow.current_basedir))
os.environ.update(OFFRAMP_PYTHON=sys.executable, OFFRAMP_SCRIPTS=str(HOME / "scripts"))
IS_MODULE = HOME != Path(workflow.basedir)
# A module has the config that its workflow gives it.
overrides = config if IS_MODULE else workflow.config_settings.config or {}
settings = session.settings_for(overrides, [] if IS_MODULE else workflow.overwrite_configfiles or [], HOME)
state.clear_dead_locks()
state.protect_products()
if not IS_MODULE:
    state.keep_metadata_with_results()

DEVICES = settings.measured_devices
PRECISIONS = sorted({"fp32", *settings.precisions})
LAMBDAS = [repr(lam + 0.0) for lam in sorted(settings.lambdas)]
WITH_UNLABELLED = [name for name in settings.used_datasets if settings.datasets[name].unlabelled]
BUNDLE_FILES = ("job.json", "cascade.onnx", "manifest.json", "run.py")
MOST_THREADS = 16
STARTED = time.time()


def spec(script, files=(), libraries=(), /, **arguments):
    return job_spec(HOME / "scripts" / f"{script}.py", arguments, files, libraries)


def one_of(*names):
    return "|".join(map(re.escape, names))


wildcard_constraints:
    dataset=one_of(*settings.datasets),
    model=one_of(*settings.models),
    scope=one_of("models", "datasets"),
    name=one_of(*settings.models, *settings.datasets),
    device=one_of(*DEVICES),
    runtime="[a-z]+",
    precision=one_of(*PRECISIONS),
    lam=one_of("static", *LAMBDAS),


include: "rules/data.smk"
include: "rules/source.smk"
include: "rules/train.smk"
include: "rules/export.smk"
include: "rules/levels.smk"
include: "rules/profile.smk"
include: "rules/optimize.smk"
include: "rules/bundle.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.output,
        expand(rules.deploy.output, dataset=settings.used_datasets, device=DEVICES),
        expand(rules.to_label.output, dataset=WITH_UNLABELLED),


onstart:
    session.check_devices(settings, workflow.dag.needrun_jobs())
    following.follow(workflow.dag, settings, workflow.cores)


onsuccess:
    following.finish()
    session.print_verdict(workflow.dag.jobs)


onerror:
    following.finish()
    session.print_errors(workflow.dag.jobs, STARTED)
