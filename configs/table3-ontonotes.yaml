# Table 3 of Shi et al. (2020) on OntoNotes, less the systems that it only quotes. See docs/benchmarks.md.
variants:
  NFETC: {config: paper/nfetc-ontonotes.yaml}
  NFETC-VAT: {config: paper/nfetc-ontonotes.yaml, settings: {vat.weight: 1}, against: NFETC}
  D-NFETC-VAT: {config: paper/nfetc-ontonotes.yaml, settings: {vat.weight: 1}, data: denoised, against: NFETC}
  NFETC-CLSC: {config: paper/clsc-ontonotes.yaml, against: NFETC}
  BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}}
  D-BERT-VAT: {config: paper/bert.yaml, settings: {vat.weight: 1}, data: denoised}
published:
  ontonotes:
    NFETC: [60.2, 76.4, 70.2]
    NFETC-VAT: [63.8, 78.7, 73.0]
    D-NFETC-VAT: [66.5, 83.4, 77.5]
    NFETC-CLSC: [62.8, 77.8, 72.0]
    BERT-VAT: [69.9, 84.9, 79.2]
    D-BERT-VAT: [68.9, 86.4, 81.2]
