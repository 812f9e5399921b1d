//! Reads the files in `corpus/guard`. They hold shell text, which any other format would have to escape.

/// Each entry of a file, with the heading that it stands under.
pub fn entries(file: &'static str) -> impl Iterator<Item = (&'static str, String)> {
    let mut heading = "";
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).filter_map(
        move |line| match line.strip_prefix("== ") {
            Some(next) => {
                heading = next;
                None
            }
            None => Some((heading, line.replace('⏎', "\n").replace('⇥', "\t").replace('␍', "\r"))),
        },
    )
}
