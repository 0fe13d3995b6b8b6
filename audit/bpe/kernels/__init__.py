"""What all kernels share. Importing any module here imports Numba, so do it late."""
