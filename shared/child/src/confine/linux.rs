//! seccomp for what a process may ask of the kernel, and Landlock for the files that it may open.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};
use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::CERTIFICATES;

/// Memory, threads, time, and descriptors that are already open.
#[rustfmt::skip]
const COMPUTING: &[c_long] = &[
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_membarrier, SYS_memfd_create,
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_gettid, SYS_getpid,
    SYS_exit, SYS_exit_group, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    SYS_restart_syscall, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_clock_nanosleep, SYS_nanosleep,
    SYS_getrandom, SYS_read, SYS_write, SYS_writev, SYS_lseek, SYS_ftruncate, SYS_fstat, SYS_close,
];

/// Other programs, and other processes' memory.
#[rustfmt::skip]
const TRESPASSING: &[c_long] = &[
    SYS_execve, SYS_execveat, SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_open, SYS_kill,
    SYS_io_uring_setup, SYS_mount, SYS_unshare, SYS_setns, SYS_bpf,
];

/// Certificates, and what a resolver reads or loads.
const READABLE: &[&str] = &[
    "/etc",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/local/share/ca-certificates",
    "/run/systemd/resolve",
    "/nix/store",
];

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

pub fn seal() -> io::Result<()> {
    let mut allowed = always(COMPUTING);
    let thread = CLONE_THREAD as u64;
    allowed.insert(SYS_clone, vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?]);
    // `abort` signals its own process, and WebAssembly seals the file that its memory starts from.
    allowed.insert(SYS_tgkill, vec![when(0, SeccompCmpOp::Eq, std::process::id().into())?]);
    allowed.insert(
        SYS_fcntl,
        vec![when(1, SeccompCmpOp::Eq, F_ADD_SEALS as u64)?, when(1, SeccompCmpOp::Eq, F_GETFD as u64)?],
    );
    // On this error the C library falls back from `clone3`, whose flags no filter can read.
    apply(allowed, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))
}

/// A kernel that has no Landlock leaves the files as they were.
pub fn restrict() -> io::Result<()> {
    apply(always(TRESPASSING), SeccompAction::Errno(EPERM as u32), SeccompAction::Allow)?;
    // The resolver's settings may be a link to anywhere.
    let resolver = std::fs::canonicalize("/etc/resolv.conf").ok();
    let certificates = CERTIFICATES
        .iter()
        .filter_map(std::env::var_os)
        .flat_map(|it| Vec::from_iter(std::env::split_paths(&it)));
    let readable = path_beneath_rules(
        READABLE.iter().map(PathBuf::from).chain(certificates).chain(resolver),
        AccessFs::from_read(ABI::V3),
    );
    let restricted = || {
        Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V3))?
            .create()?
            .add_rules(readable)?
            .restrict_self()
    };
    restricted().map(drop).map_err(io::Error::other)
}

fn always(calls: &[c_long]) -> Rules {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn when(argument: u8, comparison: SeccompCmpOp, value: u64) -> io::Result<SeccompRule> {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value);
    condition.and_then(|condition| SeccompRule::new(vec![condition])).map_err(io::Error::other)
}

fn apply(rules: Rules, on_a_match: SeccompAction, otherwise: SeccompAction) -> io::Result<()> {
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let program =
        SeccompFilter::new(rules, otherwise, on_a_match, architecture).and_then(BpfProgram::try_from);
    seccompiler::apply_filter(&program.map_err(io::Error::other)?).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    /// Whether it could read a file, write one, connect, start a program and start a thread.
    fn abilities(confine: fn() -> std::io::Result<()>) -> [bool; 5] {
        let (folder, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (file, address) = (folder.path().join("secret"), listener.local_addr().unwrap());
        std::fs::write(&file, "x").unwrap();
        // Both mechanisms bind the thread that asks, and those that it starts.
        let confined = std::thread::spawn(move || {
            confine().unwrap();
            [
                std::fs::read(&file).is_ok(),
                std::fs::write(&file, "y").is_ok(),
                TcpStream::connect(address).is_ok(),
                std::process::Command::new("true").status().is_ok_and(|status| status.success()),
                std::thread::spawn(|| ()).join().is_ok(),
            ]
        });
        confined.join().unwrap()
    }

    #[test]
    fn a_sealed_process_only_computes_and_a_networked_one_starts_no_program() {
        assert_eq!(abilities(|| Ok(())), [true; 5]);
        assert_eq!(abilities(super::seal), [false, false, false, false, true]);
        assert_eq!(abilities(super::restrict)[2..], [true, false, true]);
    }
}
