# Table 4 of Shi et al. (2020) on OntoNotes. See docs/benchmarks.md.
variants:
  NFETC: {config: paper/nfetc-ontonotes.yaml}
  NFETC-AT: {config: paper/nfetc-ontonotes.yaml, settings: {at.weight: 1}, against: NFETC}
  NFETC-VAT*: {config: paper/nfetc-ontonotes.yaml, settings: {vat.weight: 1, vat.perturb: words}, against: NFETC}
  NFETC-VAT: {config: paper/nfetc-ontonotes.yaml, settings: {vat.weight: 1}, against: NFETC}
  D-NFETC-VAT: {config: paper/nfetc-ontonotes.yaml, settings: {vat.weight: 1}, data: denoised, against: NFETC}
  NFETC-CLSC: {config: paper/clsc-ontonotes.yaml, against: NFETC}
  NFETC-CLSC-VAT: {config: paper/clsc-ontonotes.yaml, settings: {vat.weight: 1}, against: NFETC}
  BERT: {config: paper/bert.yaml}
  BERT-AT: {config: paper/bert.yaml, settings: {at.weight: 1}, against: BERT}
  BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}, against: BERT}
  D-BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}, data: denoised, against: BERT}
published:
  ontonotes:
    NFETC: [60.2, 76.4, 70.2]
    NFETC-AT: [62.4, 77.9, 72.1]
    NFETC-VAT*: [62.7, 77.9, 72.0]
    NFETC-VAT: [63.8, 78.7, 73.0]
    D-NFETC-VAT: [66.5, 83.4, 77.5]
    NFETC-CLSC: [62.8, 77.8, 72.0]
    NFETC-CLSC-VAT: [63.9, 78.6, 73.1]
    BERT: [66.7, 82.7, 77.1]
    BERT-AT: [68.1, 83.7, 77.4]
    BERT-VAT: [69.9, 84.9, 79.2]
    D-BERT-VAT: [68.9, 86.4, 81.2]
