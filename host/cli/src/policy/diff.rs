//! `countersign policy diff`

use std::io;
use std::path::PathBuf;

use countersign_review::{Change, Diff, DiffOptions, GATEWAY, Shift, SideChoice, diff};
use serde_json::Value;

use crate::exit::Exit;
use crate::output::{self, Progress, count};

#[derive(clap::Args)]
pub struct Args {
    /// What is in force: a countersign.toml or its folder; or a component, a policy's folder or a
    /// built-in name
    old: PathBuf,
    /// What is proposed, of the same sort
    new: PathBuf,
    /// Compare only this one of several applications, and the gateway's own tools
    #[arg(long, value_name = "NAME")]
    application: Option<String>,
    /// The settings of both policies
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// The old policy's settings
    #[arg(long, value_name = "FILE")]
    old_settings: Option<PathBuf>,
    /// The new policy's settings
    #[arg(long, value_name = "FILE")]
    new_settings: Option<PathBuf>,
    /// A connector file, or a catalog that `review --save` wrote [default: each set-up's own]
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// A TOML file with a table of facts for each person
    #[arg(long, value_name = "FILE")]
    people: Option<PathBuf>,
    /// Judge someone with this role; may be repeated [default: each role with a whitelist, or
    /// in a `restricted` entry]
    #[arg(long)]
    role: Vec<String>,
    /// Scenarios whose calls are decided under both [default: each side's `scenarios` folder]
    #[arg(long, value_name = "PATH")]
    scenarios: Option<PathBuf>,
    /// Keep compiled policies there, for the next run
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Report as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let side = |source, own: Option<PathBuf>| SideChoice {
        source,
        settings: own.or(args.settings.clone()),
    };
    let options = DiffOptions {
        old: side(args.old, args.old_settings),
        new: side(args.new, args.new_settings),
        application: args.application,
        catalog: args.catalog,
        people: args.people,
        roles: args.role,
        scenarios: args.scenarios,
        cache: args.cache,
    };
    let diff = diff(options, &Progress::of("changed settings").report()).await?;
    if args.json {
        output::json(&diff)?;
    } else {
        print(&diff, if args.markdown { Style::Markdown } else { Style::Plain })?;
    }
    Ok(if diff.needs_review() { Exit::Denied } else { Exit::Fine })
}

fn print(diff: &Diff, style: Style) -> io::Result<()> {
    let (unexamined, others): (Vec<_>, Vec<_>) =
        diff.changes.iter().partition(|change| change.unexamined);
    let place = |application: &Option<String>| match diff.applications.is_empty() {
        true => String::new(),
        false => format!("{}: ", style.quote(application.as_deref().unwrap_or(GATEWAY))),
    };
    let shift = |it: &Shift| place(&it.application) + &style.shift(it, diff);
    let shifts = |shifts: &[Shift]| shifts.iter().map(shift).collect();
    let change = |it: &Change| place(&it.application) + &style.change(it);
    let changes = |changes: Vec<&Change>| changes.into_iter().map(change).collect();
    let quoted = |lines: &[String]| lines.iter().map(|it| style.quote(it)).collect();
    let sections: [(&str, Vec<String>); 6] = [
        ("Widened", shifts(&diff.widened)),
        ("Undecided: these may widen, so they need review", quoted(&diff.undecided)),
        ("Unexamined: these are not known to narrow, so they need review", changes(unexamined)),
        ("Not judged", quoted(&diff.unjudged)),
        ("Narrowed", shifts(&diff.narrowed)),
        ("Changed", changes(others)),
    ];
    if sections.iter().all(|(_, items)| items.is_empty()) {
        output::line("No difference.")?;
        output::line("")?;
    }
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        let (title, mark) = match style {
            Style::Plain => ((*title).to_owned(), " "),
            Style::Markdown => (format!("### {title}"), "-"),
        };
        output::line(title)?;
        items.iter().try_for_each(|item| output::line(format!("{mark} {item}")))?;
        output::line("")?;
    }
    let verdict: &str = diff.verdict.into();
    output::line(match style {
        Style::Plain => format!("Verdict: {verdict}"),
        Style::Markdown => format!("**Verdict: {verdict}**"),
    })?;
    output::line("")?;
    let proof = match diff.needs_review() {
        true => "It is no proof about any others.",
        false => "No change allows more, for them or for anyone else.",
    };
    output::line(format!(
        "Settings of the standard policy are compared for all people and calls. For the rest, this \
         covers {} of the given catalog and {}, for {}. {proof}",
        count(diff.things as u64, "item", "items"),
        count(diff.calls as u64, "call", "calls"),
        count(diff.people.len() as u64, "person", "people"),
    ))
}

#[derive(Clone, Copy)]
enum Style {
    Plain,
    Markdown,
}

impl Style {
    fn shift(self, shift: &Shift, diff: &Diff) -> String {
        let (Shift { kind, name, old, new, people, profiles, .. }, everyone) =
            (shift, diff.people.len());
        let names = Vec::from_iter(people.iter().map(|name| self.quote(name)));
        let whom = if names.len() == everyone && everyone > 1 {
            "everyone".into()
        } else {
            names.join(", ")
        };
        let under = if profiles.is_empty() || *profiles == diff.profiles {
            String::new()
        } else {
            format!(" ({})", Vec::from_iter(profiles.iter().map(|it| self.quote(it))).join(", "))
        };
        format!(
            "{kind} {}: {} → {}, for {whom}{under}",
            self.quote(name),
            self.quote(old),
            self.quote(new)
        )
    }

    fn change(self, Change { of, key, old, new, .. }: &Change) -> String {
        let value = |it: &Option<Value>| {
            it.as_ref().map_or("absent".into(), |it| self.quote(&it.to_string()))
        };
        format!("{} {}: {} → {}", self.quote(of), self.quote(key), value(old), value(new))
    }

    /// Quotes `text` as a Markdown code span, since names from the change under review are
    /// untrusted.
    fn quote(self, text: &str) -> String {
        let Self::Markdown = self else { return text.into() };
        let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}
