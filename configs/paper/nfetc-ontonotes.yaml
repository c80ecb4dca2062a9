# Xu and Barbosa's sizes for OntoNotes, without VAT. Add encoder.vectors=glove.840B.300d.txt.
encoder: {name: nfetc, lstm_size: 440, position_size: 20, hidden_sizes: [], dropout: 0.5, lstm_output_dropout: 0.5}
loss: {hide_names: 0, over: max, clean_only: 0, alpha: 0.3}
vat: {weight: 0}
train: {learning_rate: 2.0e-4, batch_size: 512, epochs: 20, weight_decay: 1.0e-4, decoding: argmax}
