//! The commands for people who own a policy.

mod diff;
mod fix;
mod installed;
mod lint;
mod migrate;
mod scanner;
mod surprises;
mod test;
