"""Our byte-pair encoding: `split` cuts text into pieces, `train` learns merges, `encode` uses them.

Each has compiled kernels, and a plain twin that reads like the textbook and is their test oracle.
`kernels` holds what the kernels of all three share.
"""
