phot_add_part(layers)
