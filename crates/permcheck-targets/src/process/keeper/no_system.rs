//! Outside Linux, the process group is all that the keeper can reach.

pub fn adopt_orphans() -> std::io::Result<()> {
    Ok(())
}

pub fn die_with_parent() -> std::io::Result<()> {
    Ok(())
}

pub fn kill_children() {}

pub unsafe fn close_from(first: libc::c_int) {
    // SAFETY: the caller uses none of these descriptors again.
    (first..4096).for_each(|fd| _ = unsafe { libc::close(fd) });
}

pub fn supervise(_listener: std::os::fd::BorrowedFd) {}
