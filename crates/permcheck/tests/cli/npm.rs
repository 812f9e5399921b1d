//! Where a package comes from, as the real npm sees it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use permcheck_targets::npm::cache_folder;
use permcheck_targets::process::free_port;

use crate::services::Server;
use crate::support::{Project, Run, example_plugin, fixture, opencode};

const TOKEN: &str = "made-up-registry-token";

/// The entries of the shared cache for one package.
fn cached(name: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(cache_folder().unwrap().join("npm")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.to_str().unwrap().contains(&name.replace('/', "+"))).collect()
}

fn holds_token(path: &Path) -> bool {
    Command::new("grep").args(["-Rq", TOKEN]).arg(path).status().unwrap().success()
}

/// A registry in `~/registry` with these versions of a plugin, in this order.
fn registry(project: &Project, name: &str, code: &str, versions: &[&str]) -> Server {
    let folder = project.path("~/registry");
    project.write("~/registry/package/index.js", code);
    for version in versions {
        let manifest = serde_json::json!({ "name": name, "version": version, "main": "index.js" });
        project.write("~/registry/package/package.json", &manifest.to_string());
        let mut tar = Command::new("tar");
        tar.args(["-czf", &format!("{version}.tgz"), "package"]).current_dir(&folder);
        Run::from(tar.output().unwrap()).exits(0);
    }
    let mut node = Command::new("node");
    node.arg(fixture("npm/registry.mjs")).args([TOKEN, name]).args(versions).current_dir(folder);
    Server::start(&mut node)
}

#[test]
fn a_guard_comes_from_the_registry_of_its_project_in_the_highest_version() {
    let name = format!("@private/guard-{}", fastrand::u64(..));
    let host = opencode().path;
    let check = |code: &str, version: &str| {
        let project = Project::new(&[("package.json", "{}"), ("src/a.ts", "")]);
        let server = registry(&project, &name, code, &["2.0.0", "1.10.0", "1.9.0"]);
        let address = format!("//127.0.0.1:{}/", server.1);
        let settings = format!("@private:registry=http:{address}\n{address}:_authToken={TOKEN}\n");
        project.write(".npmrc", &settings);
        let mut command = project.command(&["check", "plugin", &format!("npm:{name}@{version}")]);
        command.args(["--simulated", "--only", "guard.blocks", "--format", "json", "--host"]);
        project.finish(command.arg(&host).current_dir(project.path("src")))
    };
    let guard = check(&std::fs::read_to_string(example_plugin("guard")).unwrap(), "^1.0.0");
    let namesake = check("export default async () => ({})", "1.10.0");
    let entries = cached(&name);
    let keeps_token = entries.iter().any(|entry| holds_token(entry));
    for entry in &entries {
        std::fs::remove_dir_all(entry).or_else(|_| std::fs::remove_file(entry)).unwrap();
    }

    let guard = guard.exits(0);
    assert_eq!(guard.json()["subjects"][0]["name"], name);
    assert!(guard.stderr.contains(&format!("installing {name}@1.10.0")), "{guard:?}");
    assert!(!entries.is_empty() && !keeps_token && !format!("{guard:?}").contains(TOKEN));
    // The same name and version from another registry must not pass on the first one's code.
    assert!(namesake.code != 0 && namesake.stderr.contains("installing"), "{namesake:?}");
}

#[test]
fn a_host_comes_from_the_registry_of_the_user_and_one_that_is_down_is_named() {
    let [of_user, of_project] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port().unwrap()));
    let project = Project::new(&[
        ("package.json", "{}"),
        (".npmrc", &format!("registry=http://{of_project}/\n")),
        ("~/.npmrc", &format!("registry=http://{of_user}/\n")),
    ]);
    let mut command = project.command(&["check", "host", "npm:opencode-ai@1.19.5"]);
    // Left to itself, npm pauses for 70 seconds between its attempts.
    command.timeout(Duration::from_secs(65));
    project.finish(command.env("PERMCHECK_CACHE", project.path("~/cache"))).refuses(&[
        "cannot install opencode-ai@1.19.5",
        "ECONNREFUSED",
        &of_user,
    ]);
}
