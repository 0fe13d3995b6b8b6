"""The trainers' hot loops. Importing any module here imports Numba, so do it late."""
