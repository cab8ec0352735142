target_compile_definitions(test-shipping-saved PRIVATE LAMINA_VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version_1")
target_compile_options(test-shipping-debug PRIVATE -g1)  # debug_nans reads the line table.
set_target_properties(test-shipping-debug PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
