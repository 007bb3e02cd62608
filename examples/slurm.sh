#!/usr/bin/env bash
# Serves a model on a Slurm allocation, with a rank on each socket: sbatch slurm.sh MODEL_FOLDER
# The program and the model must lie on a file system that all nodes see. Set BALLAST_API_KEY first.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=2
#SBATCH --exclusive
#SBATCH --no-kill
set -euo pipefail

hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/\$/:$SLURM_NTASKS_PER_NODE/" | paste -sd,)
# The front end runs an mpirun for each host that it asks, and their steps must not wait for each other.
export SLURM_OVERLAP=1
exec ballast serve "$1" --hosts "$hosts" --host 0.0.0.0 --eplb-state "$PWD/balance.json"
