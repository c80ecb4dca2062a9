# NFETC at the size that docs/speed.md measures. Add encoder.vectors=FILE, or it learns its own word vectors.
encoder:
  name: nfetc
  lstm_size: 180
  position_size: 20
  hidden_sizes: [180]
