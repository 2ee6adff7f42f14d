"""Tasks: data, costs, the task file, the model and its file."""
