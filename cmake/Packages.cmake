# What is installed beside the command and the library, and the three packages.

function(install_shared_files folder)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${folder} ${ARGN})
  install(DIRECTORY docs DESTINATION ${folder}/doc/vramtrace ${ARGN})
  install(FILES README.md CHANGELOG.md DESTINATION ${folder}/doc/vramtrace ${ARGN})
endfunction()
install_shared_files(share)

# The wheel is a component of its own, so that CPack can use the same build. Its script is the native
# command, so no interpreter comes between the shell and the traced program.
if(SKBUILD)
  set(only_in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS vramtrace DESTINATION ${SKBUILD_SCRIPTS_DIR} ${only_in_wheel})
  install(TARGETS vramtrace_preload DESTINATION ${SKBUILD_DATA_DIR}/libexec/vramtrace ${only_in_wheel})
  install_shared_files(${SKBUILD_DATA_DIR}/share ${only_in_wheel})
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME vramtrace-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER vramtrace CACHE STRING "Whoever publishes the .deb")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Shows where a program's GPU memory went, why an allocation failed and which\ncalls were slow.")
# dpkg-shlibdeps knows only the system's glibc, so a build for another names its own.
if(NOT CPACK_DEBIAN_PACKAGE_DEPENDS)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
