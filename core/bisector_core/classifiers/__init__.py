"""The classifiers beside the incremental SVM: one a module, each listed in `models.classifier`."""
