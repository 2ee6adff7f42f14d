"""`train`: the strategies of the search, the starts that follow them, and the processes that they run in."""
