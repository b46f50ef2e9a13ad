# A program outside the sanitizers' runtime cannot link a library inside it.
if(NOT PHOT_SANITIZE)
    add_test(NAME install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR})
endif()
