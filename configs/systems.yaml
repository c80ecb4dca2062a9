# The systems of the paper's Tables 2 and 4 on any data, with the encoder and schedule that you name or the defaults.
# With encoder.name=nfetc, add configs/systems-nfetc.yaml for the rows that the paper gives for NFETC alone.
settings: {loss.hide_names: 0, loss.over: max, loss.clean_only: 0, vat.weight: 0, detect.weight: 0}
variants:
  Full: {}
  Clean: {settings: {loss.clean_only: 1}, against: Full}
  SS: {settings: {loss.self_paced: true}, against: Full}
  AT: {settings: {at.weight: 1}, against: Full}
  VAT Clean: {settings: {loss.clean_only: 1, vat.weight: 1, vat.select: clean}, against: Clean}
  VAT Full: {settings: {vat.weight: 1, vat.select: all}, against: Full}
  VAT SS: {settings: {vat.weight: 1}, against: Full}
  D-VAT: {settings: {vat.weight: 1}, data: denoised, against: Full}
