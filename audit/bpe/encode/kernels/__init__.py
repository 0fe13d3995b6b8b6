"""The encoder's hot loops. Importing any module here imports Numba, so do it late."""
