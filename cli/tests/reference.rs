//! Keeps the generated ends of two pages in step with the code. `UPDATE_DOCS=1` rewrites them.

use clap::CommandFactory;
use moorline::Cli;
use moorline_model::settings::catalog::{ALL, Setting};

const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --workspace --test reference -->\n";

fn page_ends_with(name: &str, generated: &str) {
    let path = format!("{}/../docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    let wanted = format!("{}{MARK}\n{generated}", page.split_once(MARK).expect("the mark").0);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == wanted, "docs/{name} is stale. {MARK}");
}

#[test]
fn the_settings_page_is_current() {
    let row = |setting: &&Setting| {
        let Setting { key, on, choices, default, if_bad, meaning, expects, .. } = setting;
        let expects = expects().split(" such as 90s").next().unwrap().to_owned();
        let values = if choices.is_empty() { expects } else { format!("`{}`", choices.join("`, `")) };
        let on: Vec<String> = on.iter().map(ToString::to_string).collect();
        format!("| `{key}` | {} | {values} | `{default}` | `{if_bad}` | {meaning} |\n", on.join(", "))
    };
    let header = "| Key | On | Values | Default | If bad | Meaning |\n|---|---|---|---|---|---|\n";
    page_ends_with("settings.md", &(header.to_owned() + &ALL.iter().map(row).collect::<String>()));
}

fn help(mut command: clap::Command, name: &str) -> String {
    let own = command.clone().bin_name(name).disable_help_subcommand(true).render_help().to_string();
    let below = command.get_subcommands_mut().map(|it| help(it.clone(), &format!("{name} {}", it.get_name())));
    format!("### {name}\n\n```text\n{}\n```\n\n{}", own.trim_end(), below.collect::<String>())
}

#[test]
fn the_command_line_page_is_current() {
    Cli::command().debug_assert();
    page_ends_with("cli.md", &format!("{}\n", help(Cli::command(), "moorline").trim_end()));
}
