pkg_check_modules(daemon_libraries REQUIRED IMPORTED_TARGET libuv sqlite3 libsystemd)

# The formats of the state folder, which the daemon and the worker share.
add_library(nbody_state STATIC files.c spool.c)
target_link_libraries(nbody_state PUBLIC nbody_proto Archive::xxhash)

add_library(nbody_daemon STATIC
  channel.c config.c connection.c database.c entries.c entry.c listen.c log.c recovery.c scheduler.c service.c share.c store.c
  supervisor.c turns.c user.c
  requests/admin.c requests/control.c requests/follow.c requests/query.c requests/submit.c)
target_link_libraries(nbody_daemon PUBLIC nbody_state PkgConfig::daemon_libraries)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBEXECDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE libexec)
target_compile_definitions(nbody_daemon PRIVATE WORKER_FOLDER="${libexec}/nbodyd")

add_executable(nbodyd main.c)
target_link_libraries(nbodyd PRIVATE nbody_daemon)

add_library(nbody_worker STATIC worker/cgroup.c worker/checkpoint.c worker/turn.c)
target_link_libraries(nbody_worker PUBLIC nbody_state nbody_engine)
add_executable(nbody-worker worker/main.c)
target_link_libraries(nbody-worker PRIVATE nbody_worker)
add_dependencies(nbodyd nbody-worker)
