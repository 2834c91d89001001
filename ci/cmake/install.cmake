# The component "library" of cmake --install, and CPack's .deb and .rpm of the component "cli".

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

foreach(folder IN ITEMS reports probe transport zcrx)
  set_target_properties(ferrings_${folder} PROPERTIES EXPORT_NAME ${folder})
  target_compile_features(ferrings_${folder} INTERFACE cxx_std_23)
  install(TARGETS ferrings_${folder} EXPORT ferrings-targets
    ARCHIVE COMPONENT library
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  install(DIRECTORY ${folder} DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/ferrings" COMPONENT library
    FILES_MATCHING PATTERN "*.h" PATTERN test EXCLUDE PATTERN schemas EXCLUDE PATTERN example EXCLUDE)
endforeach()

set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/ferrings")
write_basic_package_version_file(ferrings-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT ferrings-targets NAMESPACE ferrings:: DESTINATION "${config_folder}" COMPONENT library)
install(FILES ci/cmake/ferrings-config.cmake ci/cmake/ferrings-libraries.cmake
  "${PROJECT_BINARY_DIR}/ferrings-config-version.cmake"
  DESTINATION "${config_folder}" COMPONENT library)

install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT cli)
set(FERRINGS_NOTICES "" CACHE FILEPATH "The licences of the libraries that are linked in")
if(FERRINGS_NOTICES)
  install(FILES "${FERRINGS_NOTICES}" TYPE DOC COMPONENT cli)
endif()

string(JSON CPACK_PACKAGE_DESCRIPTION GET "${package_json}" description)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "io_uring doctor and zero-copy receive certifier")
set(CPACK_PACKAGE_CONTACT "The ferrings project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};ferrings;cli;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
if(NOT CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

# rpmbuild reads the dependencies from the binary, as sonames. Those are the same on Red Hat and SUSE,
# and the names of the libraries' packages are not.
set(CPACK_RPM_PACKAGE_AUTOREQ yes)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE "${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_GROUP Applications/System)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_RPM_COMPRESSION_TYPE xz)
# CPack has stripped the binary, and rpmbuild would try this machine's strip on another target's.
set(CPACK_RPM_SPEC_INSTALL_POST /bin/true)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define _buildhost localhost")
# Other packages own these folders.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
  /usr/share/bash-completion /usr/share/bash-completion/completions
  /usr/share/fish /usr/share/fish/vendor_completions.d
  /usr/share/man /usr/share/man/man1
  /usr/share/zsh /usr/share/zsh/site-functions)

# A source package would hold the lab's GPL module.
set(CPACK_SOURCE_IGNORE_FILES /ci/guest/zcnic/ /build/ /node_modules/ /prebuilds/ "/\\.git")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

# ci/test-package and ci/lab build these against the installed package. They are listed here for the lint.
if(FERRINGS_TESTS)
  add_library(examples OBJECT EXCLUDE_FROM_ALL ci/packaging/test/echo/echo.cpp zcrx/example/store.cpp)
  set_target_properties(examples PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(examples PRIVATE ferrings::zcrx)
endif()
