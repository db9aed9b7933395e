//! A disk that ignores the case of names, as a Mac's does.

use std::process::Command;

use retake_testkit::{Repo, in_mount_namespace, skip};

use crate::world::World;

/// Passes each call on to the directory behind it, with every name as that directory spells it.
const FILE_SYSTEM: &str = r#"
import os, sys
from fusepy import FUSE, Operations

def real(path):
    found = sys.argv[1]
    for name in filter(None, path.split("/")):
        names = os.listdir(found) if os.path.isdir(found) else []
        found = os.path.join(found, next((it for it in names if it.lower() == name.lower()), name))
    return found

def as_spelled(path):
    return os.path.join(real(os.path.dirname(path)), os.path.basename(path))

class Disk(Operations):
    def getattr(self, path, file=None):
        found = os.lstat(real(path))
        names = "atime ctime mtime gid uid mode nlink size".split()
        return {"st_" + name: getattr(found, "st_" + name) for name in names}
    def readdir(self, path, file): return os.listdir(real(path))
    def mkdir(self, path, mode): os.mkdir(real(path), mode)
    def rmdir(self, path): os.rmdir(real(path))
    def unlink(self, path): os.unlink(real(path))
    def chmod(self, path, mode): os.chmod(real(path), mode)
    def utimens(self, path, times=None): os.utime(real(path), times)
    def rename(self, old, new): os.rename(real(old), as_spelled(new))
    def truncate(self, path, size, file=None): os.truncate(real(path), size)
    def open(self, path, flags): return os.open(real(path), flags)
    def create(self, path, mode): return os.open(real(path), os.O_RDWR | os.O_CREAT, mode)
    def read(self, path, size, at, file): return os.pread(file, size, at)
    def write(self, path, data, at, file): return os.pwrite(file, data, at)
    def release(self, path, file): os.close(file)

FUSE(Disk(), sys.argv[2], nothreads=True, entry_timeout=0, attr_timeout=0)
"#;

#[test]
fn a_name_that_changes_only_in_case_is_a_rename() {
    in_mount_namespace(|| {
        let world = World::new();
        let repo = world.repo("repo");
        repo.write("button.js", "one\n");
        repo.commit_file("src/list.js", "two\n");
        let around = Repo::at(world.path(""));
        around.sh("mkdir behind disk");
        let mut mount = Command::new("/usr/bin/python3");
        mount.args(["-c", FILE_SYSTEM]).args([world.path("behind"), world.path("disk")]);
        if !mount.status().is_ok_and(|status| status.success()) {
            return skip("FUSE, with Debian's python3-fusepy");
        }
        let outcome = std::panic::catch_unwind(|| {
            let job = world.start_in("disk", repo.path().to_str().unwrap());
            job.agent
                .sh("test -e BUTTON.JS && git mv button.js Button.js && mv src old && mv old Src");
            let files = job.cache.tracked_files(&job.snapshot().commit).unwrap();
            files.into_iter().map(|file| file.path.display().to_string()).collect::<Vec<_>>()
        });
        around.sh("umount --lazy disk");
        assert_eq!(outcome.unwrap(), ["Button.js", "README.md", "Src/list.js"]);
    });
}
