# What `cmake --install` installs, and `cpack` puts in a Debian package.
install(TARGETS nbody nbodyd)
install(TARGETS nbody-worker DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/nbodyd)
install(FILES ../systemd/nbodyd.service ../systemd/nbodyd.socket DESTINATION lib/systemd/system)
install(FILES ../systemd/nbodyd.sysusers DESTINATION lib/sysusers.d RENAME nbodyd.conf)
install(FILES nbody.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME nbody)
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../proto/job.proto ../proto/protocol.proto ../proto/results.proto
  DESTINATION ${CMAKE_INSTALL_DATADIR}/nbodyd/proto)
# Not in /etc: a file there tells nbody that this machine runs the service, which is for an admin to decide.
install(FILES ../systemd/nbodyd.conf DESTINATION ${CMAKE_INSTALL_DATADIR}/nbodyd)

# The man pages are pages of docs/.
find_program(LOWDOWN lowdown REQUIRED)
function(man_page name section page summary)
  set(source ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section}.gz)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-page.sh ${source} ${name} ${section} ${summary} ${output}
    DEPENDS ${source} man-page.sh
    VERBATIM)
  add_custom_target(man_${name} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()
man_page(nbody 1 commands "run N-body simulations on nbodyd")
man_page(nbody-job 5 job-file "the job file of nbody")
man_page(nbody-results 5 results "the result folder of nbody")
man_page(nbodyd 8 administration "share a machine's GPUs between N-body simulations")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The nbodyd maintainers")
set(CPACK_PACKAGE_DESCRIPTION "nbodyd queues simulations of electron avalanches and gravitating systems, and shares
the GPUs between their users. nbody submits them and writes their results.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fonts-dejavu-core, gnuplot-nox | gnuplot, libudunits2-data")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, openssh-client, slurm-client, systemd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
include(CPack)
