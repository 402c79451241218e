"""What the node keeps: the index with its migrations, and the files of the data folder."""
