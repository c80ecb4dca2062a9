# Shi et al.'s BERT, without VAT.
encoder:
  name: google-bert/bert-base-cased
  layout: pair
  train_embeddings: true
  attention_dropout: 0.1
  type_names: false
  cases: false
loss: {over: max, clean_only: 0}
vat: {weight: 0}
train: {learning_rate: 2.0e-5, batch_size: 32, decoding: argmax}
