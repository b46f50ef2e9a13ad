phot_add_part(losses)
