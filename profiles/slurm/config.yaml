# offramp run --profile slurm
# With OFFRAMP_GPU=1, each job that trains a model or a scout asks for a GPU.
# Copy this folder to set your partition and account, and pass its path instead.
executor: slurm
jobs: 50
cores: 16
local-cores: 2
latency-wait: 60
retries: 2
keep-going: true
rerun-incomplete: true
scheduler: greedy
# Memory and time double with each attempt. Training resumes from its last epoch.
default-resources:
  mem_mb: 4000 * 2 ** (attempt - 1)
  runtime: 60 * 2 ** (attempt - 1)
  # slurm_partition: compute
  # slurm_account: my-group
set-threads:
  prepare: 4
  train: 8
  cache_features: 8
  cache_logits: 8
  train_scout: 4
  shortlist_scouts: 8
  fine_tune: 8
  make_levels: 4
  score: 8
  recommend: 1
set-resources:
  train:
    mem_mb: 8000 * 2 ** (attempt - 1)
    runtime: 240 * 2 ** (attempt - 1)
    gpu: int('$OFFRAMP_GPU' == '1')
  train_scout:
    mem_mb: 6000 * 2 ** (attempt - 1)
    runtime: 120 * 2 ** (attempt - 1)
    gpu: int('$OFFRAMP_GPU' == '1')
