phot_add_part(sparsity)
