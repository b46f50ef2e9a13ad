find_package(HDF5 1.10 REQUIRED COMPONENTS C)

phot_add_subdirectories(*)
