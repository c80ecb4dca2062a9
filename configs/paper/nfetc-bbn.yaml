# NFETC at Chen et al.'s sizes for BBN, without CLSC or VAT. Add encoder.vectors=glove.840B.300d.txt.
encoder: {name: nfetc, lstm_size: 1000, position_size: 40, hidden_sizes: [560], dropout: 0.7}
loss: {hide_names: 0, over: max, clean_only: 0}
vat: {weight: 0}
train: {learning_rate: 7.0e-4, batch_size: 512, epochs: 20, weight_decay: 0, decoding: argmax}
