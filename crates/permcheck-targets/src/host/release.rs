//! The releases of OpenCode, as far as they differ to permcheck.

use permcheck_core::Profile;
use serde::{Deserialize, Serialize};

use super::driver::{self, Driver};

/// Releases that speak one API and take one kind of plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Family {
    V1,
    V2,
}

#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub family: Family,
    /// What its version numbers start with.
    series: &'static [&'static str],
    /// The nearest released profile.
    pub profile: Profile,
    /// Whether that profile is proven against this series.
    pub is_proven: bool,
    /// The SDK that goes with it, and those of its packages that a plugin may import.
    pub sdk: (&'static str, &'static [&'static str]),
    pub fires_permission_ask: bool,
    pub takes_plugin_options: bool,
    /// The config, less its extension, that lists a plugin so that it starts just before the probe.
    pub plugin_config: &'static str,
    /// Below its cache, the folder that it installs the plugin `{spec}` in, if that is known.
    pub package_folder: Option<&'static str>,
    /// The tool that runs the model's own code.
    pub code_tool: Option<&'static str>,
    /// It counts calls to one hidden tool as repeats, whatever their arguments.
    pub has_doom_loop: bool,
    /// Before it answers an `always`, it evaluates the other open prompts anew, hooks and all.
    pub rechecks_prompts: bool,
}

const OPENCODE_1_19: Release = Release {
    family: Family::V1,
    series: &["1.19."],
    profile: Profile::OPENCODE_1_19,
    is_proven: true,
    sdk: ("@opencode-ai/plugin@1.19.3", &["@opencode-ai/plugin", "@opencode-ai/sdk"]),
    fires_permission_ask: false,
    takes_plugin_options: true,
    plugin_config: ".opencode/opencode",
    package_folder: Some("packages/{spec}"),
    code_tool: None,
    has_doom_loop: true,
    rechecks_prompts: false,
};

const OPENCODE_2_2: Release = Release {
    family: Family::V2,
    series: &["2.2."],
    profile: Profile::OPENCODE_2_2,
    sdk: ("@opencode/plugin@2.3.0", &["@opencode/plugin"]),
    package_folder: Some("npm/{spec}/1"),
    code_tool: Some("execute"),
    has_doom_loop: false,
    rechecks_prompts: true,
    ..OPENCODE_1_19
};

const EARLY_V1: Release = Release {
    series: &["1.1.", "1.2.", "1.3."],
    is_proven: false,
    plugin_config: "opencode",
    package_folder: None,
    ..OPENCODE_1_19
};

/// The first of each family stands in for any version that is not listed.
const RELEASES: [Release; 4] = [
    OPENCODE_1_19,
    OPENCODE_2_2,
    EARLY_V1,
    Release {
        series: &["1.0."],
        fires_permission_ask: true,
        takes_plugin_options: false,
        ..EARLY_V1
    },
];

impl Release {
    /// A fork's own number says nothing of the release that it comes from.
    pub fn of(family: Family, version: &str, is_fork: bool) -> Release {
        let of_family = || RELEASES.into_iter().filter(|release| release.family == family);
        let has_version =
            |release: &Release| release.series.iter().any(|series| version.starts_with(series));
        let nearest = of_family().next().expect("each family has a release");
        let listed = of_family().find(has_version).filter(|_| !is_fork);
        listed.unwrap_or(Release { is_proven: false, ..nearest })
    }

    pub(super) fn driver(&self) -> &'static dyn Driver {
        match self.family {
            Family::V1 => &driver::V1,
            Family::V2 => &driver::V2,
        }
    }
}
