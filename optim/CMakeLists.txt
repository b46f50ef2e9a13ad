phot_add_part(optim)
