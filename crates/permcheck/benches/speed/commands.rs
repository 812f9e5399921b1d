//! Each command at its usual size, and at ten times that.

use crate::policies;
use crate::process::Project;

const LINES: [(&str, &str); 9] = [
    (
        "`check evaluator`, 700 cases",
        "check evaluator --corpus cases.toml --format json -- permcheck serve",
    ),
    ("`report` as HTML, 700 results", "report report.json --format html"),
    ("`test`, 700 rules and cases", "test cases.toml"),
    ("`lint`, 700 rules", "lint opencode.json"),
    ("`diff`, 700 rules, 5 of them changed", "diff opencode.json changed.json"),
    ("`migrate`, 700 rules", "migrate"),
    ("`lint --fix`, 700 rules", "lint --fix opencode.json"),
    (
        "`fuzz evaluator`, 100,000 cases",
        "fuzz evaluator --seed 1 --cases SIZE --format json -- permcheck serve",
    ),
    ("`check gateway`", "check gateway -- permcheck serve --http {port} --policy {policy}"),
];

pub fn run() {
    let [usual, tenfold] = [1, 10].map(|scale| {
        let (project, mut rules) = (Project::new(), policies::rules(700 * scale, 2));
        project.write("opencode.json", &policies::config(&rules));
        let case = |(n, command)| {
            format!(
                "[[case]]\nid = 'c{n}'\nsteps = [{{ call = 'bash:{command}', expect = 'allow' }}]\n"
            )
        };
        project.write(
            "cases.toml",
            &policies::commands(&rules, 700 * scale)
                .into_iter()
                .enumerate()
                .map(case)
                .collect::<String>(),
        );
        rules.iter_mut().skip(1).step_by(140).for_each(|rule| rule.resource.insert(0, 'x'));
        project.write("changed.json", &policies::config(&rules));
        project.write("report.json", &project.measure(LINES[0].1, None).stdout);
        LINES.map(|(_, line)| {
            (scale == 1 || !line.contains("gateway")).then(|| {
                project
                    .measure(&line.replace("SIZE", &(100_000 * scale).to_string()), None)
                    .to_string()
            })
        })
    });
    println!("| Command | Usual size | Ten times |\n|---|---|---|");
    for (((name, _), usual), tenfold) in LINES.iter().zip(usual).zip(tenfold) {
        println!("| {name} | {} | {} |", usual.unwrap_or_default(), tenfold.unwrap_or_default());
    }
}
