# Ingest and figures in CPU jobs; correlations, ridge and the pilot in GPU jobs.
kind: slurm
account:    # your project
interface:  # the network between login and compute nodes, such as ib0
setup: []   # shell lines run before the workers start, such as "module load cuda"
cpu:
  partition:
  jobs: 4
  cores: 8
  memory: 16G
  walltime: 01:00:00
gpu:
  partition: gpu
  jobs: 2  # each with one GPU and one worker
  request: --gres=gpu:1
  cores: 8
  memory: 32G
  walltime: 04:00:00
