# Table 4 of Shi et al. (2020) on BBN. See docs/benchmarks.md.
variants:
  NFETC: {config: paper/nfetc-bbn.yaml}
  NFETC-AT: {config: paper/nfetc-bbn.yaml, settings: {at.weight: 1}, against: NFETC}
  NFETC-VAT*: {config: paper/nfetc-bbn.yaml, settings: {vat.weight: 1, vat.perturb: words}, against: NFETC}
  NFETC-VAT: {config: paper/nfetc-bbn.yaml, settings: {vat.weight: 1}, against: NFETC}
  NFETC-CLSC: {config: paper/clsc-bbn.yaml, against: NFETC}
  NFETC-CLSC-VAT: {config: paper/clsc-bbn.yaml, settings: {vat.weight: 1}, against: NFETC}
  BERT: {config: paper/bert.yaml}
  BERT-AT: {config: paper/bert.yaml, settings: {at.weight: 1}, against: BERT}
  BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}, against: BERT}
published:
  bbn:
    NFETC: [73.9, 78.8, 79.4]
    NFETC-AT: [74.8, 79.4, 79.7]
    NFETC-VAT*: [76.2, 80.4, 80.6]
    NFETC-VAT: [76.7, 80.7, 80.9]
    NFETC-CLSC: [74.7, 80.7, 80.5]
    NFETC-CLSC-VAT: [76.9, 81.2, 81.4]
    BERT: [75.5, 80.8, 81.5]
    BERT-AT: [74.8, 82.6, 82.9]
    BERT-VAT: [75.9, 83.0, 83.8]
