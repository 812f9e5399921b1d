//! Only Linux can isolate.

use std::io;
use std::os::fd::BorrowedFd;
use std::process::Command;

use anyhow::{Result, bail};

use super::{Sandbox, WITHOUT_SANDBOX};

pub enum Plan {}

pub fn shares_loopback() -> bool {
    false
}

impl Plan {
    pub fn new(_: &Sandbox, _: &mut Command) -> Result<Plan> {
        bail!("cannot isolate: that needs Linux\n{WITHOUT_SANDBOX}")
    }

    pub fn enter_as_keeper(&self) -> io::Result<()> {
        match *self {}
    }

    pub fn enter_as_subject(&self, _: BorrowedFd) -> io::Result<()> {
        match *self {}
    }

    pub fn needs_supervision(&self) -> bool {
        match *self {}
    }
}
