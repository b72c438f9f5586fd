# This machine. It is the default.
kind: local
cpu:
  workers:  # default: every core that the process may use, or 4 on a Slurm login node
