//! Namespaces in which a subject has only its own files and processes, and a loopback of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use rustix::fs::{self, Mode, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process;

use super::{DEVICES, Mount, SYSTEM, Sandbox};
use crate::process::keeper::system;

const LINKS: [(&CStr, &CStr); 4] = [
    (c"/proc/self/fd", c"dev/fd"),
    (c"/proc/self/fd/0", c"dev/stdin"),
    (c"/proc/self/fd/1", c"dev/stdout"),
    (c"/proc/self/fd/2", c"dev/stderr"),
];

const MOST_THREADS: u64 = 8192;

/// Everything that entering the sandbox needs, worked out before the fork.
pub struct Plan {
    user_map: String,
    group_map: String,
    root: CString,
    /// These and the targets of `binds` are relative to `root`.
    folders: Vec<CString>,
    /// What each symlink says, and where it stands.
    links: Vec<(CString, CString)>,
    binds: Vec<Bind>,
    cwd: CString,
}

struct Bind {
    source: CString,
    target: CString,
    is_file: bool,
    is_writable: bool,
}

impl Plan {
    pub fn new(sandbox: &Sandbox, cwd: &Path) -> Result<Plan> {
        let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let root = sandbox.writable.join(".root");
        std::fs::create_dir_all(&root)?;
        let readable =
            SYSTEM.iter().map(Path::new).chain(sandbox.readable.iter().map(AsRef::as_ref));
        let writable = DEVICES.iter().map(Path::new).chain([sandbox.writable.as_path()]);
        let shown = readable.map(|path| (path, false)).chain(writable.map(|path| (path, true)));
        // By target, so that a folder is mounted before what lies below it.
        let mut shown: BTreeMap<_, _> =
            shown.map(|(path, is_writable)| (path, (path, is_writable))).collect();
        shown.extend(sandbox.mounts.iter().map(|Mount { source, target }| {
            (target.as_path(), (source.as_path(), source.starts_with(&sandbox.writable)))
        }));

        let (mut folders, mut binds) = (BTreeSet::from([Path::new("proc")]), Vec::new());
        for (&target, &(source, is_writable)) in &shown {
            if !source.exists() {
                continue;
            }
            let (target, is_file) = (target.strip_prefix("/")?, !source.is_dir());
            folders.extend(target.ancestors().skip(is_file.into()));
            binds.push(Bind {
                source: c_path(source)?,
                target: c_path(target)?,
                is_file,
                is_writable,
            });
        }
        let mut links = Vec::from(LINKS.map(|(target, link)| (target.into(), link.into())));
        for link in BTreeSet::from_iter(&sandbox.links) {
            let place = link.strip_prefix("/")?;
            if !shown.keys().any(|path| link.starts_with(path) || path.starts_with(link)) {
                folders.extend(place.ancestors().skip(1));
                links.push((c_path(&link.read_link()?)?, c_path(place)?));
            }
        }
        folders.remove(Path::new(""));
        Ok(Plan {
            // Any user but root: exec then drops the capabilities that could undo the mounts.
            user_map: format!("1000 {} 1", process::geteuid().as_raw()),
            group_map: format!("1000 {} 1", process::getegid().as_raw()),
            root: c_path(&root)?,
            folders: folders.into_iter().map(c_path).collect::<Result<_, _>>()?,
            links,
            binds,
            cwd: c_path(cwd)?,
        })
    }

    /// For the keeper. Its next child is the first process of the new PID namespace.
    pub fn enter_namespaces(&self) -> io::Result<()> {
        system::unshare(
            libc::CLONE_NEWUSER | libc::CLONE_NEWNET | libc::CLONE_NEWPID | libc::CLONE_NEWIPC,
        )?;
        let maps = [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", &self.user_map),
            (c"/proc/self/gid_map", &self.group_map),
        ];
        for (file, text) in maps {
            rustix::io::write(fs::open(file, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
        }
        system::start_loopback()
    }

    /// For the subject, just before exec.
    pub fn enter_root(&self) -> io::Result<()> {
        system::unshare(libc::CLONE_NEWNS)?;
        mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        mount::mount(c"tmpfs", &*self.root, c"tmpfs", MountFlags::NOSUID, None)?;
        process::chdir(&*self.root)?;
        self.folders.iter().try_for_each(|folder| fs::mkdir(&**folder, Mode::RWXU))?;
        self.links.iter().try_for_each(|(target, link)| fs::symlink(&**target, &**link))?;
        for bind in self.binds.iter().filter(|bind| bind.is_file) {
            fs::open(&*bind.target, OFlags::CREATE, Mode::RUSR)?;
        }
        for Bind { source, target, is_writable, .. } in &self.binds {
            if *is_writable {
                mount::mount_bind(&**source, &**target)?;
            } else {
                mount::mount_bind_recursive(&**source, &**target)?;
                system::make_read_only(target, libc::AT_RECURSIVE)?;
            }
        }
        let inert =
            MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        mount::mount(c"proc", c"proc", c"proc", inert, None)?;
        process::pivot_root(c".", c".")?;
        mount::unmount(c".", UnmountFlags::DETACH)?;
        system::make_read_only(c"/", 0)?;
        process::chdir(&*self.cwd)?;
        // Here this counts only the subject's own threads. It holds a fork bomb until that is noticed.
        let threads = process::Rlimit { current: Some(MOST_THREADS), maximum: Some(MOST_THREADS) };
        let _ = process::setrlimit(process::Resource::Nproc, threads);
        Ok(rustix::thread::set_no_new_privs(true)?)
    }
}
