//! How much an isolated subject may use. One that uses more is ended, and that is never a denial.

use std::fs;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// In all its processes together, not counting mapped files.
    pub memory_bytes: u64,
    pub processes: usize,
    pub file_bytes: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { memory_bytes: 4 << 30, processes: 512, file_bytes: 1 << 30 }
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Excess {
    #[error("permcheck ended it for using more than {} MiB of memory", .0 >> 20)]
    Memory(u64),
    #[error("permcheck ended it for having more than {0} processes")]
    Processes(usize),
    #[error("it was ended for writing a file of more than {} MiB", .0 >> 20)]
    File(u64),
}

impl Limits {
    /// Returns once the descendants of `keeper` use too much.
    pub(super) async fn until_exceeded(self, keeper: u32) -> Excess {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            if let Some(excess) = self.excess(keeper) {
                return excess;
            }
        }
    }

    fn excess(self, keeper: u32) -> Option<Excess> {
        let (mut pending, mut processes, mut memory) = (children(keeper), 0, 0);
        while let Some(process) = pending.pop() {
            processes += 1;
            memory += own_memory(process);
            if processes > self.processes {
                return Some(Excess::Processes(self.processes));
            }
            pending.extend(children(process));
        }
        (memory > self.memory_bytes).then_some(Excess::Memory(self.memory_bytes))
    }

    /// The system ends a process that writes past the limit with a signal of its own.
    pub(super) fn excess_behind(self, exit_code: i32) -> Option<Excess> {
        (exit_code == 128 + libc::SIGXFSZ).then_some(Excess::File(self.file_bytes))
    }
}

fn children(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

fn own_memory(process: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kibibytes = |line: &str| {
        let amount = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
        amount.trim_end_matches("kB").trim().parse::<u64>().ok()
    };
    status.lines().filter_map(kibibytes).sum::<u64>() << 10
}
