# This machine, with one worker on each visible GPU.
kind: local
gpu:
  workers:  # default: one per GPU
