//! Looks at a folder, and writes the `permcheck.toml` that fits it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use permcheck_core::machine::Machine;
use permcheck_harness::disk::{self, Disk};
use serde_json::{Value, json};

use crate::Verdict;

const FILE: &str = "permcheck.toml";
const HOOKS: [&str; 3] = ["execute.before", "permission.ask", "permission.hook"];
const PLUGIN_FOLDERS: [&str; 2] = [".opencode/plugins", ".opencode/plugin"];
const CONFIGS: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// Write a permcheck.toml for the plugin, service or config in a folder
#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(Args { dir }: Args) -> Result<Verdict> {
    let folder = Folder::new(&dir)?;
    let Some((what, target)) =
        folder.plugin().or_else(|| folder.service()).or_else(|| folder.config())
    else {
        bail!(
            "found no plugin, service or OpenCode config in {}; `permcheck check --help` shows how to name a target",
            dir.display()
        );
    };
    let path = dir.join(FILE);
    let command = format!(
        "permcheck check --config {}",
        shlex::try_quote(path.to_string_lossy().trim_start_matches("./"))?
    );
    let mut file =
        fs::File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))?;
    write!(file, "# permcheck check --config {FILE}\nformat = {}\n{target}", disk::FORMAT)?;
    anstream::println!("Wrote {FILE} for {what}. Run it with:\n\n  {command}");
    Ok(Verdict::Held)
}

struct Folder {
    disk: Disk,
    manifest: Value,
}

impl Folder {
    fn new(path: &Path) -> Result<Folder> {
        let mut folder =
            Folder { disk: Disk::new(path).map_err(anyhow::Error::msg)?, manifest: Value::Null };
        folder.manifest =
            serde_json::from_str(folder.text("package.json").trim_start_matches('\u{feff}'))
                .unwrap_or_default();
        Ok(folder)
    }

    fn text(&self, file: &str) -> String {
        self.disk.read(&format!("{}/{file}", self.disk.directory())).unwrap_or_default()
    }

    /// The files directly in a subfolder, by their paths from this one.
    fn files(&self, subfolder: &str, extensions: &[&str]) -> Vec<String> {
        let entries = fs::read_dir(Path::new(self.disk.directory()).join(subfolder))
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| {
            Path::new(subfolder).join(entry.file_name()).into_os_string().into_string().ok()
        });
        let mut names: Vec<_> = names
            .filter(|name| name.rsplit_once('.').is_some_and(|(_, end)| extensions.contains(&end)))
            .collect();
        names.sort();
        names
    }

    fn plugin(&self) -> Option<(&'static str, String)> {
        let scripts = ["", "src"]
            .into_iter()
            .chain(PLUGIN_FOLDERS)
            .flat_map(|folder| self.files(folder, &["js", "ts", "mjs"]));
        let with_hooks: Vec<_> = scripts
            .filter(|file| HOOKS.iter().any(|hook| self.text(file).contains(hook)))
            .collect();
        let is_package =
            ["dependencies", "devDependencies", "peerDependencies"].iter().any(|kind| {
                ["@opencode-ai/plugin", "@opencode/plugin"]
                    .iter()
                    .any(|sdk| self.manifest[kind].get(sdk).is_some())
            });
        let has_entry = self.manifest.get("main").is_some()
            || self.manifest["exports"].get("./server").is_some();
        let path = match with_hooks.first() {
            Some(file) if !has_entry || file.starts_with(".opencode") => file,
            None if !(is_package && has_entry) => return None,
            _ => ".",
        };
        let source: String = with_hooks.iter().map(|file| self.text(file)).collect();
        let settings = if source.contains("ACP_") {
            "contract = \"govern\"\n"
        } else if source.contains("RINGZERO_") {
            "contract = \"mcp-guard\"\n"
        } else {
            "contract = \"guard\"\n\n\
             # Without these, permcheck tries a catalogue of calls and uses those that the guard denies.\n\
             # denies = [\"bash:git push --force\", \"read:.env\"]\n\
             # allows = [\"bash:git status\"]\n"
        };
        Some(("a plugin", format!("plugin = {}\n{settings}", json!(path))))
    }

    fn service(&self) -> Option<(&'static str, String)> {
        let policies = self.files("", &["rego"]);
        if !policies.is_empty() {
            let server =
                ["opa", "run", "--server", "--skip-version-check", "--addr", "127.0.0.1:{port}"]
                    .map(String::from);
            let package = policies.iter().find_map(|file| {
                Some(
                    self.text(file)
                        .lines()
                        .find_map(|line| line.strip_prefix("package "))?
                        .trim()
                        .replace('.', "/"),
                )
            })?;
            let takes_rules = policies.iter().any(|file| self.text(file).contains("data.rules"));
            let files = policies
                .iter()
                .map(|file| format!("{{here}}/{file}"))
                .chain(takes_rules.then(|| "{policy}".into()));
            let (command, path) = (
                json!(Vec::from_iter(server.into_iter().chain(files))),
                json!(format!("/v1/data/{package}/decision")),
            );
            return Some((
                "an OPA policy",
                format!(
                    "gateway = {command}\nwire = \"mine\"\n\n[wires.mine]\nextends = \"opa\"\npath = {path}\n"
                ),
            ));
        }
        let start = self.manifest["scripts"]["start"].as_str()?;
        let speaks_acp = ["", "src"]
            .iter()
            .flat_map(|folder| self.files(folder, &["js", "ts", "mjs"]))
            .any(|file| self.text(&file).contains("/govern/"));
        let policy = "# If it can read its rules from a file, pass it \"{policy}\" too.";
        (speaks_acp && !start.is_empty()).then(|| {
            ("a gateway", format!("gateway = [\"npm\", \"start\", \"--prefix\", \"{{here}}\"]\nwire = \"acp\"\n\n{policy}\nenv = {{ PORT = \"{{port}}\" }}\n"))
        })
    }

    /// A config is no program, so what there is to check is the release that will enforce it.
    fn config(&self) -> Option<(&'static str, String)> {
        use permcheck_targets::host::Binary;
        let text = CONFIGS.iter().map(|file| self.text(file)).find(|text| !text.is_empty())?;
        let host =
            if text.contains("\"permissions\"") { Binary::PINNED_V2 } else { Binary::PINNED_V1 };
        let what = "the release that enforces this config (for the config itself, see `permcheck lint` and `permcheck test`)";
        Some((what, format!("\n# Name the release that you run.\nhost = \"{host}\"\n")))
    }
}
