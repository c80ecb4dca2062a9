# Table 3 of Shi et al. (2020) on BBN, less the systems that it only quotes. See docs/benchmarks.md.
variants:
  NFETC: {config: paper/nfetc-bbn.yaml}
  NFETC-VAT: {config: paper/nfetc-bbn.yaml, settings: {vat.weight: 1}, against: NFETC}
  NFETC-CLSC: {config: paper/clsc-bbn.yaml, against: NFETC}
  BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}}
published:
  bbn:
    NFETC: [73.9, 78.8, 79.4]
    NFETC-VAT: [76.7, 80.7, 80.9]
    NFETC-CLSC: [74.7, 80.7, 80.5]
    BERT-VAT: [75.9, 83.0, 83.8]
