#!/bin/bash
#SBATCH --account=def-example
#SBATCH --time=1:00:00
#SBATCH --array=1-12

echo "simulation $SLURM_ARRAY_TASK_ID"
