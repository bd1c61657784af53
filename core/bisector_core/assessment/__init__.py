"""What a team lead asks of a project: how good the model is, whether to stop, and which labels are wrong."""
