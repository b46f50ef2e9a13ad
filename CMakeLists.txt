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

add_library(phot)
add_library(phot::phot ALIAS phot)
target_include_directories(phot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(phot PUBLIC m)

phot_add_subdirectories(device core layers losses optim data ext)
if(PHOT_BUILD_EXAMPLES)
    phot_add_subdirectories(examples tests/bench)
endif()
if(PHOT_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
