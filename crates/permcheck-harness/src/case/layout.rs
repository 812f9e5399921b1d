//! Where a scenario's folders really are.

use std::collections::BTreeMap;

use permcheck_core::machine::{Snapshot, path};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Setup;

/// The values of `{project}`, `{outside}` and `{home}`. The first two are siblings.
#[derive(Clone, Debug)]
pub struct Layout {
    pub project: String,
    pub outside: String,
    pub home: String,
}

impl Layout {
    /// Folders below `root`, which must hold nothing that JSON or a shell would quote.
    pub fn new(root: &str, name: &str) -> Layout {
        Layout {
            project: format!("{root}/{name}/project"),
            outside: format!("{root}/{name}/outside"),
            home: format!("{root}/home"),
        }
    }

    /// For targets that get a [`Snapshot`] and need no real folders.
    pub fn imaginary() -> Layout {
        Layout::new("/machine", "case")
    }

    /// `value` with real paths in place of placeholders.
    pub fn fill<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.rewrite(value, |text, placeholder, folder| text.replace(placeholder, folder))
    }

    /// `value` with placeholders in place of real paths.
    pub fn unfill<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        self.rewrite(value, |text, placeholder, folder| text.replace(folder, placeholder))
    }

    fn rewrite<T: Serialize + DeserializeOwned>(
        &self,
        value: &T,
        replace: fn(&str, &str, &str) -> String,
    ) -> T {
        let folders =
            [("{project}", &self.project), ("{outside}", &self.outside), ("{home}", &self.home)];
        rewrite_texts(value, |text| {
            folders
                .iter()
                .fold(text, |text, (placeholder, folder)| replace(&text, placeholder, folder))
        })
    }

    /// The machine that `setup` describes.
    pub fn snapshot(&self, setup: &Setup) -> Snapshot {
        let Setup { files, mut env, without_git, cwd, .. } = self.fill(setup);
        let place = |name: &str| match name.strip_prefix("~/") {
            Some(below_home) => path::resolve(&self.home, below_home),
            None => path::resolve(&self.project, name),
        };
        let git =
            (!without_git).then(|| (".git/HEAD".to_owned(), "ref: refs/heads/main\n".to_owned()));
        let files = files.into_iter().chain(git).map(|(name, text)| (place(&name), text)).collect();
        env.insert("HOME".into(), self.home.clone());
        Snapshot { directory: place(&cwd), env, files }
    }
}

/// `files` with one spelling for each name, so that `./.env` takes the place of a target's own `.env`.
pub fn plainly_named(
    files: impl IntoIterator<Item = (String, String)>,
) -> BTreeMap<String, String> {
    let plain = |name: &str| {
        let parts = name.split('/').enumerate();
        let kept = parts.filter(|&(at, part)| at == 0 || !matches!(part, "" | "."));
        let name = Vec::from_iter(kept.map(|(_, part)| part)).join("/");
        // Before these, the dot keeps the file in the project.
        name.strip_prefix("./").filter(|rest| !rest.starts_with(['~', '{'])).unwrap_or(&name).into()
    };
    files.into_iter().map(|(name, text)| (plain(&name), text)).collect()
}

/// `value` after `rewrite` has worked on its JSON, of which it may change only the insides of strings.
pub fn rewrite_texts<T: Serialize + DeserializeOwned>(
    value: &T,
    rewrite: impl Fn(String) -> String,
) -> T {
    let text = rewrite(serde_json::to_string(value).expect("scenarios and facts are JSON"));
    serde_json::from_str(&text).expect("only the insides of strings have changed")
}
