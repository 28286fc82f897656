#!/usr/bin/env bash
# Run the demo on a one-node Slurm that listens on loopback only: bash tests/slurm_demo.sh [CONFIG]
# Needs root, `make install`, and: apt install slurmctld slurmd slurm-client munge
set -euo pipefail
export PATH="$(cd "$(dirname "$0")/.." && pwd)/.venv/bin:$PATH:/usr/sbin"
config=${1:+$(realpath "$1")}
work=$(mktemp -d)
chmod 755 "$work"
cd "$work"
mkdir state spool
node=$(hostname -s)
cores=$(nproc)

export SLURM_CONF=$work/slurm.conf
cat > slurm.conf <<END
ClusterName=offramp
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
JobCompType=jobcomp/filetxt
JobCompLoc=$work/finished.txt
GresTypes=gpu
MinJobAge=7200
NodeName=$node NodeAddr=127.0.0.1 CPUs=$cores RealMemory=64000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END
# Slurm takes any device file for a GPU. The jobs that get it still train on the CPU.
echo "Name=gpu File=/dev/zero" > gres.conf

# Snakemake's plugin clears SLURM_* from a job's environment.
mkdir bin
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" > bin/srun
chmod +x bin/srun
PATH=$work/bin:$PATH

trap 'scancel --me || true; kill $(jobs -p); wait' EXIT
mungekey --create --keyfile "$work/munge.key"
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
    --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" 2> munge.log &
timeout 10 bash -c 'until [ -S munge.socket ]; do sleep 0.1; done'
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D > slurmd.log 2>&1 &
timeout 60 bash -c 'until sinfo --noheader --format %T 2> /dev/null | grep -qx idle; do sleep 0.5; done'

offramp init project
cd project
[ -z "$config" ] || cp "$config" config.yaml
# Without slurmdbd there is no sacct. The profile's threads are cut down to this one node.
OFFRAMP_GPU=1 offramp run --profile slurm --cores "$cores" --slurm-status-command squeue \
    --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2

test -s results/report.html
submitted=$(grep -c JobState=COMPLETED ../finished.txt)
measured=$(find results -name job.json | grep -c -E '/(costs|gathered|measured|deploy)/')
all=$(find results -name job.json | wc -l)
echo "Slurm ran $submitted of $all jobs. The $measured that measure or gather stayed on this host. Results: $work/project"
with_gpu=$(scontrol --oneliner show jobs | grep -c 'TresPerJob=gres.gpu')
echo "$with_gpu jobs asked for a GPU."
test "$with_gpu" -eq "$(find results -name job.json | grep -c -E '/(trained|scouts)/')"
test $((submitted + measured)) -eq "$all"
