//! What every sandboxed command can read: the system, and the user's toolchains.

use std::env;
use std::path::{Path, PathBuf};

use retake_home::files;

use crate::places::{Access, Places};
use crate::user;

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/opt",
    "/sys",
    "/etc",
    // Often a link out of /etc.
    "/etc/resolv.conf",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
    "/gnu/store",
    "/nix/store",
    "/run/current-system",
    "/home/linuxbrew",
];

/// What only root could read of those.
const ROOTS_SECRETS: &[&str] = &[
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/kubernetes",
    "/etc/pki/tls/private",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// Variables that name a toolchain, or the authorities that a company's proxy needs.
const NAMING_VARIABLES: &[&str] = &[
    "ANDROID_HOME",
    "CONDA_PREFIX",
    "DOTNET_ROOT",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "PYENV_ROOT",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

/// What the programs in a `bin` need from beside it. The rest may be anything, such as a project.
const BESIDE_PROGRAMS: &[&str] = &["include", "lib", "lib64", "libexec", "pyvenv.cfg", "share"];

pub(crate) fn open_system(places: &mut Places) {
    SYSTEM.iter().for_each(|path| places.open(path.as_ref(), Access::Read));
    if rustix::process::geteuid().is_root() {
        ROOTS_SECRETS.iter().for_each(|path| places.hide(path.as_ref()));
    }
}

/// Opens the programs on the executor's own `PATH`. A plan's `PATH` has no say.
pub(crate) fn open_toolchains(places: &mut Places) {
    let named = NAMING_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
    named.for_each(|path| open_unless_home(places, &path));
    for dir in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        let is_new = dir.canonicalize().is_ok_and(|real| places.at(&real) == Access::None);
        open_programs(places, &dir);
        // Installers keep a program with its files, and put only a link on PATH.
        let entries = if is_new { files::children(&dir).unwrap_or_default() } else { Vec::new() };
        for link in entries.iter().filter(|entry| entry.is_symlink() && entry.is_file()) {
            let Ok(program) = link.canonicalize() else { continue };
            match program.ancestors().filter(|it| it.ends_with("node_modules")).last() {
                Some(packages) => open_unless_home(places, packages),
                None => program
                    .parent()
                    .into_iter()
                    .filter(is_bin)
                    .for_each(|bin| open_programs(places, bin)),
            }
            places.open(link, Access::Read);
        }
    }
}

fn is_bin(dir: &&Path) -> bool {
    dir.ends_with("bin")
}

fn open_programs(places: &mut Places, dir: &Path) {
    open_unless_home(places, dir);
    let Some(prefix) = Some(dir).filter(is_bin).and_then(Path::parent) else { return };
    // The user's own `share` has keyrings and histories.
    let is_personal =
        |path: &PathBuf| path.ends_with(".local/share") || *path == user::home().join("share");
    let beside = BESIDE_PROGRAMS.iter().map(|name| prefix.join(name));
    beside.filter(|path| !is_personal(path)).for_each(|path| open_unless_home(places, &path));
}

fn open_unless_home(places: &mut Places, path: &Path) {
    let holds_home =
        |real: PathBuf| user::home().canonicalize().unwrap_or_default().starts_with(real);
    if path.canonicalize().is_ok_and(|real| real.parent().is_some() && !holds_home(real)) {
        places.open(path, Access::Read);
    }
}
