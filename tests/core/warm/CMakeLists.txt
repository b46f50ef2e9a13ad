phot_add_tests(warm)
foreach(function malloc calloc realloc aligned_alloc posix_memalign mmap pthread_mutex_lock)
    target_link_options(test_warm PRIVATE LINKER:--wrap=${function})
endforeach()
