# Chen et al.'s NFETC-CLSC for OntoNotes, without VAT. Add encoder.vectors=glove.840B.300d.txt.
encoder: {name: nfetc, lstm_size: 1000, position_size: 70, hidden_sizes: [700, 700], dropout: 0.3, lstm_output_dropout: 0.4}
loss: {hide_names: 0, over: max, clean_only: 1, alpha: 0.25}
clsc: {weight: 2.0, steps: 8}
vat: {weight: 0}
train: {learning_rate: 6.0e-4, batch_size: 512, epochs: 20, weight_decay: 0, decoding: argmax}
