# Lays out side by side the objects of a static nbody that every command runs. Linux maps 16 pages at each fault and
# unmaps them at the exit, so scattered they cost a submission a tenth of its time. A name that matches nothing does no
# harm. To find new ones: perf record -e page-faults -c 1 -d nbody submit JOB; perf script -F addr,sym
set(startup_libraries nbody_client nbody_input nbody_proto protobuf-c yaml glib-2.0 stdc++ m-* c)
set(startup_nbody_client submit connection options requests signals)
set(startup_nbody_input job_file job_reader job_yaml file_names number schema units yaml_text)
set(startup_nbody_proto error fields frame job job_* protocol.pb-c)
set(startup_protobuf-c *)
set(startup_yaml api loader parser reader scanner)
set(startup_glib-2.0 garray gbytes genviron gerror gfileutils ghash glib-init gmain gmem gprintf gquark grefcount gslice
    gslist gstrfuncs gstring gtestutils gthread gthread-posix guniprop gutf8)
set(startup_stdc++ floating_from_chars memory_resource system_error)
set(startup_m-* e_exp e_log e_logf e_pow e_powf s_ceil s_floor s_log1p s_sin)
set(startup_c
    # Starting and ending, with the choosers of each string function's version
    ctype-info cxa_atexit dl-debug dl-early_allocate dl-find_object dl-load dl-lookup dl-object dl-reloc* dl-s[eu]*
    dl-t[lu]* elision-conf *exit init-first init-misc *libc-* libc_early_init *setjmp sigjmp mem??? mem???? rawmemchr
    st[pr]??? str???? strcasecmp strcasecmp_l strchrnul strncase strncase_l wcs??? wcsnlen wmem???
    # Those versions
    mem[ms]???-[ae]v* memset-[ae]v* str[cl][hme]?-[ae]v* stpcpy-[ae]v* strchrnul-[ae]v* strnc[mp]?-[ae]v* strrchr-[ae]v*
    strchr-sse2 strstr-sse2-unaligned
    # The rest
    *itoa* *brk *close_nocancel close feof iofclose *fstat*64 *printf_chk *sigaction *sigmask connect errno-loc ferror
    filedoalloc fileops genops *getenv getopt* getpagesize getrandom getrlimit64 gettimeofday iofflush iofopen iofread
    isatty malloc mprotect newlocale open64 ppoll printf pthread_?etspecific pthread_key_create pthread_mutex_conf
    pthread_mutex_lock pthread_mutex_unlock read signal sigprocmask socket strtol strtol_l strtoul strtoul_l syscall
    sysconf v[as][sn]printf vfprintf-internal write)

set(text "*crt*.o(.text) */main.c.o(.text .text.*) */start.c.o(.text) */static.c.o(.text) *(.text.startup .text.startup.*)")
foreach(library ${startup_libraries})
  foreach(object ${startup_${library}})
    string(APPEND text "\n*/lib${library}.a:${object}.*o(.text .text.*)")
  endforeach()
endforeach()
string(REPLACE ".text" ".rodata" constants "${text}")
string(REGEX REPLACE "\n[^\n]*guniprop[^\n]*" "" constants "${constants}") # 130 kB, of which little is read
file(CONFIGURE OUTPUT startup.ld @ONLY CONTENT [[
SECTIONS { .text.first : { @text@ } } INSERT BEFORE .text;
SECTIONS { .rodata.first : { @constants@ } } INSERT BEFORE .rodata;
SECTIONS { .bss.first : {
  *crt*.o(.bss) */libnbody_*.a:(.bss) */libglib-2.0.a:(.bss) */libstdc++.a:(.bss .bss.*)
  */libc.a:(EXCLUDE_FILE(*pthread_keys.o) .bss)
  HIDDEN(startup_data_end = .);
} } INSERT BEFORE .bss;
/* nbody throws no exceptions, so it needs no memory set aside for them. */
SECTIONS { /DISCARD/ : { */libstdc++.a:eh_alloc.o(.init_array) } } INSERT BEFORE .text;
]])
