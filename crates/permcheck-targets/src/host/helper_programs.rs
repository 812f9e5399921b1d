//! The programs that a host and its plugins start by name, wherever the user has installed them.

use std::sync::LazyLock;

use crate::process::{Programs, SYSTEM_PATH, is_executable};

/// Those that the system's folders lack, as they do under Nix, Homebrew, conda and nvm.
pub static HELPER_PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    let mut programs = Programs::default();
    for name in ["git", "node"] {
        if !std::env::split_paths(SYSTEM_PATH).any(|folder| is_executable(&folder.join(name))) {
            programs.add_named(name);
        }
    }
    programs
});
