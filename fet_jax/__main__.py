from fet_jax.cli import main

main()
