# The rows of the paper's Table 4 that are for NFETC alone, on any data. It can share --out with systems.yaml.
settings: {loss.hide_names: 0, encoder.name: nfetc, loss.over: max, loss.clean_only: 0, vat.weight: 0, detect.weight: 0}
variants:
  Full: {}
  VAT*: {settings: {vat.weight: 1, vat.perturb: words}, against: Full}
  CLSC: {settings: {loss.clean_only: 1, clsc.weight: 1.5}, against: Full}
  CLSC-VAT: {settings: {loss.clean_only: 1, clsc.weight: 1.5, vat.weight: 1}, against: CLSC}
