include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/hlov)

get_property(components GLOBAL PROPERTY hlov_components)
list(REMOVE_DUPLICATES components)
foreach(component IN LISTS components)
  install(EXPORT hlov-${component} NAMESPACE hlov:: DESTINATION ${package})
endforeach()
write_basic_package_version_file(hlov-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/hlov-config.cmake cmake/hlov-dependencies.cmake
  ${PROJECT_BINARY_DIR}/hlov-config-version.cmake DESTINATION ${package})
install(FILES hlov.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hlov)
install(DIRECTORY cli compiler core fuzz oracles passes proofs testing
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hlov FILES_MATCHING PATTERN *.h
  REGEX "/(faults|libfuzzer|regressions|runner|stored|suites)$" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The hlov authors")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, liblapacke, libopenblas0")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libabsl-dev, libgmock-dev, librapidcheck-dev, libz3-dev, libzip-dev, llvm-19-dev")
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
