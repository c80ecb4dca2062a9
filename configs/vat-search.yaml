# A search on dev for VAT's radius and weight.
seeds: [0]
search:
  vat.epsilon: [0.02, 0.05, 0.15]
  vat.weight: [0.3, 1, 3]
