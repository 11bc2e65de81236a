//! Finds the toolchains that `PATH` and other variables lead to.
//!
//! Nothing that a command could have written is followed: a link there would show whatever it names.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::view::{Access, View};

/// What is shown of the folder above a `bin`. The rest is often a tool's settings and its login.
#[rustfmt::skip]
const PARTS: [&str; 12] = [
    "bin", "sbin", "lib", "lib64", "libexec", "include", "share", "shims", "versions", "version", "installs",
    "plugins",
];
/// With one of these, that folder is nothing but an installation: of Python, conda, Go, Java or Maven.
const WHOLE: [&str; 5] = ["pyvenv.cfg", "conda-meta", "pkg/tool", "release", "bin/m2.conf"];
/// Links in these lead nowhere but into the system, and there are thousands.
const PACKAGED: [&str; 2] = ["/usr/bin", "/usr/sbin"];

pub(super) struct Toolchains<'a> {
    pub view: &'a mut View,
    /// Neither these nor a folder above one is shown whole.
    pub mixed: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// The project, which stays as it is even below a writable folder.
    pub root: &'a Path,
    pub seen: HashSet<PathBuf>,
}

impl Toolchains<'_> {
    fn real(&mut self, path: &Path) -> Option<PathBuf> {
        let is_theirs = |path: &Path| {
            let is_spared = |it: &Path| path.starts_with(self.root) && self.root.starts_with(it);
            self.writable.iter().any(|it| path.starts_with(it) && !is_spared(it))
        };
        let is_safe =
            path.is_absolute() && !is_theirs(path) && !is_theirs(&path.canonicalize().ok()?);
        self.view.reach(is_safe.then_some(path)?)
    }

    fn is_mixed(&self, real: &Path) -> bool {
        self.mixed.iter().any(|mixed| mixed.starts_with(real))
    }

    /// A file or a folder that a variable names.
    pub(super) fn named(&mut self, path: &Path) {
        if let Some(real) = self.real(path).filter(|real| !self.is_mixed(real)) {
            self.view.show(&real);
        }
    }

    /// A program, or a folder of them.
    pub(super) fn programs(&mut self, path: &Path) {
        let Some(real) = self.real(path).filter(|real| self.seen.insert(real.clone())) else {
            return;
        };
        if real.is_dir() {
            return self.folder(&real);
        }
        self.view.show(&real);
        if let Some(packages) = real.ancestors().filter(|it| it.ends_with("node_modules")).last() {
            self.named(packages);
        } else if let Some(bin) = real.parent().filter(|folder| folder.ends_with("bin")) {
            self.programs(bin);
        }
    }

    fn folder(&mut self, real: &Path) {
        if PACKAGED.iter().any(|packaged| real == Path::new(packaged)) {
            return;
        }
        let is_mixed = self.is_mixed(real);
        let above = real.parent().filter(|_| PARTS.iter().any(|part| real.ends_with(part)));
        match above {
            _ if self.view.shows(real) => {}
            Some(above) if self.is_mixed(above) => {}
            Some(above) if WHOLE.iter().any(|mark| above.join(mark).exists()) => {
                self.named(above);
                // A project may have a folder of such a name too.
                for name in [".git", ".env", ".env.local", ".mendloop"] {
                    self.view.set(&above.join(name), Access::Hidden);
                }
            }
            Some(above) => PARTS.iter().for_each(|part| self.named(&above.join(part))),
            None => {}
        }
        self.named(real);
        for entry in real.read_dir().into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            let path = entry.path();
            let leads_away = || path.read_link().is_ok_and(|next| next.iter().count() > 1);
            let is_program = || {
                path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
            };
            if (is_mixed || (is_link && leads_away())) && is_program() {
                self.programs(&path);
            }
        }
    }
}
