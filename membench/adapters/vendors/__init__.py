"""One module or package for each vendor's memory system."""
