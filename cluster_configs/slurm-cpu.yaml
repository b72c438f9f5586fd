# Workers in Slurm jobs. Copy this with `filament-tracer cluster copy slurm-cpu mine.yaml`.
kind: slurm
account:    # your project
interface:  # the network between login and compute nodes, such as ib0
setup: []   # shell lines run before the workers start, such as "module load hdf5"
cpu:
  partition:
  jobs: 4
  cores: 8  # per job, each with one worker
  memory: 16G
  walltime: 01:00:00
