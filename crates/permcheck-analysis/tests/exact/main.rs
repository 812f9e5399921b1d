//! The analyses against brute force, on policies small enough to try every request.

mod diff;
mod lint;
mod probes;
mod rewrites;
mod small;
