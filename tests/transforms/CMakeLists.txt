find_package(rapidcheck REQUIRED)

target_sources(test-transforms-control_laws PRIVATE ../laws/property.cpp)
target_link_libraries(test-transforms-control_laws PRIVATE rapidcheck)
