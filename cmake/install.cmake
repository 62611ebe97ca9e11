# What `cmake --install` copies, and the Debian package that `cpack` makes of it. docs/install.md lists both.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/qport)
install(TARGETS qport_c_api EXPORT qport INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES runtime/c_api/qport.h TYPE INCLUDE)
# The library has no public dependencies, so its exported target is the whole package.
install(EXPORT qport NAMESPACE qport:: FILE qport-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(qport-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/qport-config-version.cmake DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)

if(QPORT_RUNTIME_ONLY)
  return()
endif()

install(TARGETS qport)
# The program looks for its image decoder in ../lib/qport, whatever the system calls its library folder.
install(TARGETS qport_image_codec DESTINATION lib/qport)
# Outside the linker's search path, so that nothing mistakes it for Android's library.
install(TARGETS neuralnetworks DESTINATION lib/qport/nnapi-host)
install(DIRECTORY ${PROJECT_BINARY_DIR}/nnapi-host/include DESTINATION lib/qport/nnapi-host)
install(DIRECTORY data/fashion examples DESTINATION ${CMAKE_INSTALL_DATADIR}/qport)
set(QPORT_KIT ${PROJECT_BINARY_DIR}/qport-kit)
add_subdirectory(kit)
install(DIRECTORY ${QPORT_KIT} DESTINATION ${CMAKE_INSTALL_DATADIR}/qport)
install(FILES data/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/qport)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES scripts/completion.bash RENAME qport DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The qport project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
