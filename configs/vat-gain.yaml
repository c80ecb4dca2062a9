# What VAT adds to the default recipe.
variants:
  no VAT: {settings: {vat.weight: 0}}
  default: {against: no VAT}
