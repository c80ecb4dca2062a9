# The protocol of Mota and Grishman (2009) for `fet-jax drift`, on CETEMPúblico's politics section. See docs/updating.md.
section: pol
seed_documents: 192
test_documents: 208
unlabelled_documents: 7856
seeds: 1150
examples: 41226
shuffle: false
repeats: 1
published: true
