"""From sentences to batches: shards, tokenising, layouts, packing and batch order."""
