"""Fitting and scoring models: data sets, synthetic rock, augmentation, losses and recipes."""
