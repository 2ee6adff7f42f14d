"""A task with its data, the trained model, and the files of both."""
