cmake_minimum_required(VERSION 3.20)
project(phot VERSION 0.1.0 DESCRIPTION "Neural-network training in C" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(PHOT_BUILD_TESTS "Build the tests (needs Criterion)" OFF)
option(PHOT_BUILD_EXAMPLES "Build the examples and phot-bench" ${top_level})
option(PHOT_WERROR "Treat warnings as errors" OFF)
option(PHOT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(top_level AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

include(cmake/Settings.cmake)

# Both libraries are made of the same objects. The tests need the static one's internal names.
add_library(phot STATIC)
add_library(phot_shared SHARED)
add_library(phot::phot ALIAS phot_shared)
set_target_properties(phot_shared PROPERTIES
    OUTPUT_NAME phot EXPORT_NAME phot VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
foreach(library phot phot_shared)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    target_link_libraries(${library} PUBLIC m)
endforeach()

phot_add_subdirectories(device core layers losses optim data ext)
include(cmake/Install.cmake)
if(PHOT_BUILD_EXAMPLES)
    phot_add_subdirectories(examples tests/bench)
endif()
if(PHOT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
