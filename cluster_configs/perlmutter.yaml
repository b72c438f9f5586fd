# NERSC Perlmutter. Keep --out on $SCRATCH: compute nodes cannot lock files in $HOME or $CFS.
kind: slurm
account:  # your project, such as m1234
interface: hsn0
cpu:
  constraint: cpu
  qos: shared  # charged for the share of the node used; memory follows the cores
  jobs: 2
  cores: 64    # Slurm counts hardware threads here, two to a core
  workers: 32
  walltime: 01:00:00
gpu:
  account:     # only if your GPU allocation has another name, such as m1234_g
  constraint: gpu
  qos: shared
  jobs: 2
  request: --gpus-per-task=1
  cores: 32    # a quarter of the node, to go with one of its four GPUs
  walltime: 04:00:00
