#!/bin/bash -l
# One task of eight threads. The GPU type is misspelt on purpose.
#SBATCH --job-name=hybrid
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:gtx3080:1
#SBATCH --time=6:00:00

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun printenv OMP_NUM_THREADS
