//! Asks the running clusters, through Slurm's own commands.
