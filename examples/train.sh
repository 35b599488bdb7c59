#!/bin/bash -l
#SBATCH --job-name=train
#SBATCH --gres=gpu:a100:1
#SBATCH --time=6:00:00

srun printenv SLURM_JOB_PARTITION CUDA_VISIBLE_DEVICES
