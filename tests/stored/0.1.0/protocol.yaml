seed_documents: 0.6
test_documents: 0.2
repeats: 2
