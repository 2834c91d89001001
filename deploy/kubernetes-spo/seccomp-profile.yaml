# What the doctor's pod calls, on x86-64 and arm64. It is too narrow for other programs: make their
# profile with `ferrings seccomp-profile BASE.json --format spo`.
apiVersion: security-profiles-operator.x-k8s.io/v1
kind: SeccompProfile
metadata:
  name: ferrings-doctor
spec:
  defaultAction: SCMP_ACT_ERRNO
  syscalls:
    - action: SCMP_ACT_ALLOW
      names: [io_uring_enter, io_uring_register, io_uring_setup]
    # Files
    - action: SCMP_ACT_ALLOW
      names: [access, chdir, close, close_range, dup, dup2, dup3, faccessat, faccessat2, fchmod,
        fchown, fcntl, flock, fstat, fstatfs, fsync, getcwd, getdents64, ioctl, lseek, lstat, mkdir,
        mkdirat, newfstatat, open, openat, openat2, pipe, pipe2, pread64, read, readlink, readlinkat,
        readv, rename, renameat, renameat2, stat, statfs, statx, umask, unlink, unlinkat, write,
        writev]
    # Sockets
    - action: SCMP_ACT_ALLOW
      names: [accept, accept4, bind, connect, getpeername, getsockname, getsockopt, listen, recvfrom,
        recvmsg, sendfile, sendmsg, sendto, setsockopt, shutdown, socket, socketpair, splice]
    # Waiting and time
    - action: SCMP_ACT_ALLOW
      names: [clock_getres, clock_gettime, clock_nanosleep, epoll_create1, epoll_ctl, epoll_pwait,
        epoll_wait, eventfd2, futex, gettimeofday, nanosleep, poll, ppoll, restart_syscall,
        sched_yield, time, timerfd_create, timerfd_settime]
    # Memory
    - action: SCMP_ACT_ALLOW
      names: [brk, madvise, mlock, mmap, mprotect, mremap, munlock, munmap]
    # Processes and signals
    - action: SCMP_ACT_ALLOW
      names: [arch_prctl, capget, execve, exit, exit_group, getegid, geteuid, getgid, getgroups,
        getpid, getppid, getrandom, getrlimit, gettid, getuid, kill, prctl, prlimit64, rseq,
        rt_sigaction, rt_sigprocmask, rt_sigreturn, rt_sigsuspend, sched_getaffinity,
        set_robust_list, set_tid_address, sigaltstack, sysinfo, tgkill, uname, vfork, wait4]
    # A runtime may drop its privileges after it loads the filter.
    - action: SCMP_ACT_ALLOW
      names: [capset, setgid, setgroups, setresgid, setresuid, setuid]
    # Children, but no new namespace: the mask is all the CLONE_NEW flags that clone takes.
    - action: SCMP_ACT_ALLOW
      names: [clone]
      args:
        - { index: 0, op: SCMP_CMP_MASKED_EQ, value: 0x7e020000 }
    # A filter cannot read clone3's flags. ENOSYS makes the C library use clone.
    - action: SCMP_ACT_ERRNO
      errnoRet: 38
      names: [clone3]
