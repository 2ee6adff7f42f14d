"""Reading users' files and other libraries' objects, and the container of our own files."""
