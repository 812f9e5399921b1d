//! The sessions in the manual that need other people's software.

use crate::hooks::install_agents;
use crate::pages::{assert_outputs_are_real, pages};
use crate::support::{HeavyTest, install};

const INFO: &str = "console published";

#[test]
fn each_output_in_the_manual_is_the_real_one() {
    let _heavy = HeavyTest::start();
    // The sessions have none of the user's settings for npm.
    install_agents();
    for page in pages() {
        let shown = page.blocks().filter(|block| block.info == INFO);
        let words = shown.flat_map(|block| block.body.split_whitespace());
        words.filter_map(|word| word.strip_prefix("npm:")).for_each(|spec| drop(install(spec)));
    }
    assert_outputs_are_real(INFO);
}
