//! Enforcing by Landlock, which needs no namespace: the command sees the whole machine, and is refused
//! all but its own places, processes and sockets.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

/// The oldest version that will do, and the newest whose rights are used where there are any.
const OLDEST: ABI = ABI::V6;
const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 6] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];

/// Of the versions of Landlock that matter here, the newest that the kernel has. Zero for none.
pub(crate) fn version() -> u32 {
    let works = |abi: &ABI| require(*abi).and_then(Ruleset::create).is_ok();
    [NEWEST, OLDEST].into_iter().find(works).map_or(0, |abi| abi as u32)
}

fn require(abi: ABI) -> Result<Ruleset, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(abi))?.scope(Scope::from_all(abi))
}

/// Shuts this process in for good. It must have no other thread.
pub(crate) fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> io::Result<()> {
    let (all, reading) = (AccessFs::from_all(NEWEST), AccessFs::from_read(NEWEST));
    // Semaphores and shared memory are files there. Others' cannot be listed.
    let sharing = AccessFs::MakeReg
        | AccessFs::ReadFile
        | AccessFs::WriteFile
        | AccessFs::Truncate
        | AccessFs::RemoveFile;
    let restrict = || {
        require(OLDEST)?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(all)?
            .create()?
            .add_rules(path_beneath_rules(readable, reading))?
            .add_rules(path_beneath_rules(writable, all))?
            // The kernel keeps back the memory, variables and files of processes outside.
            .add_rules(path_beneath_rules(["/proc"], reading))?
            .add_rules(path_beneath_rules(DEVICES, all))?
            .add_rules(path_beneath_rules(["/dev/shm"], sharing))?
            .restrict_self()
    };
    if !restrict().map_err(io::Error::other)?.no_new_privs {
        return Err(io::Error::other("the kernel would let a command gain privileges"));
    }
    // Root's would be a way out. Now that no privilege can be gained, they do not come back.
    let none = CapabilitySet::empty();
    Ok(set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )?)
}

/// Closes the sockets that have no path, such as an X server's, where the kernel can. A command that
/// shares the machine's network would otherwise reach them from any namespace.
pub(crate) fn close_abstract_sockets() -> io::Result<()> {
    let restrict =
        || Ruleset::default().scope(Scope::AbstractUnixSocket)?.create()?.restrict_self();
    restrict().map(drop).map_err(io::Error::other)
}
