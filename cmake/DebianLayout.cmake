# A script that CPack runs on the staged files: follows Debian where it differs from other prefixes.
if(CPACK_GENERATOR STREQUAL DEB)
  set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
  execute_process(COMMAND gzip -9n ${share}/man/man1/vramtrace.1 COMMAND_ERROR_IS_FATAL ANY)
endif()
