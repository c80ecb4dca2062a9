# Table 2 of Shi et al. (2020): which mentions to train on. For either benchmark; the paper gives OntoNotes only.
variants:
  BERT Clean: {config: paper/bert.yaml, settings: {loss.clean_only: 1}}
  BERT Full: {config: paper/bert.yaml}
  BERT SS: {config: paper/bert.yaml, settings: {loss.self_paced: true}}
  BERT-VAT Clean: {config: paper/bert.yaml, settings: {loss.clean_only: 1, vat.weight: 1, vat.select: clean}, against: BERT Clean}
  BERT-VAT Full: {config: paper/bert.yaml, settings: {vat.weight: 1, vat.select: all}, against: BERT Full}
  BERT-VAT SS: {config: paper/bert.yaml, settings: {vat.weight: 1}, against: BERT Full}
published:
  ontonotes:
    BERT Clean: [66.1, 82.1, 76.4]
    BERT Full: [66.7, 82.7, 77.1]
    BERT SS: [67.3, 83.2, 77.3]
    BERT-VAT Clean: [70.1, 84.1, 78.3]
    BERT-VAT Full: [69.8, 84.6, 78.8]
    BERT-VAT SS: [69.9, 84.9, 79.2]
