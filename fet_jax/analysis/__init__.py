"""Jobs over trained models and runs: sweeps, reports and denoising."""
