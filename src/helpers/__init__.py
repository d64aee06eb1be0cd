"""What the notebooks share. Imports run one way: report, evaluation, models, then data and kernels."""
