//! HTML pages. Each is one file, with nothing to fetch, and shows its verdict with scripts off.
//! Templates escape all text.

mod explorer;
mod hunt;
mod run;
mod site;
mod suite;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use minijinja::{Environment, HtmlEscape, UndefinedBehavior, Value, context};
use sha2::{Digest, Sha256};

use crate::{files, text};
pub(crate) use hunt::write_hunt;
pub(crate) use run::write_run;
pub(crate) use site::write_site;
pub(crate) use suite::write_suite;

const SCRIPT: &str = include_str!("templates/explorer.js");

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("thousands", text::count);
    templates.add_filter("counted", text::counted);
    templates.add_filter("duration", text::duration);
    templates.add_filter("number", text::number);
    templates.add_filter("percent", text::percent);
    templates.add_filter("ticks", ticks);
    templates.add_filter("moment", text::moment);
    templates.add_global("script", SCRIPT);
    // The page's policy lets this script run, and no other.
    templates.add_global("script_hash", BASE64_STANDARD.encode(Sha256::digest(SCRIPT)));
    for (name, source) in [
        ("style.css", include_str!("templates/style.css")),
        ("base.html", include_str!("templates/base.html")),
        ("parts.html", include_str!("templates/parts.html")),
        ("run.html", include_str!("templates/run.html")),
        ("hunt.html", include_str!("templates/hunt.html")),
        ("suite.html", include_str!("templates/suite.html")),
        ("site.html", include_str!("templates/site.html")),
    ] {
        templates.add_template(name, source).expect("the templates are valid");
    }
    templates
});

fn write(path: &Path, template: &str, context: Value) -> Result<()> {
    let page =
        TEMPLATES.get_template(template)?.render(context! { parents => parents(path), ..context });
    files::write(path, &page.with_context(|| format!("cannot make {}", path.display()))?)
}

/// The names of the site and the suite that a page lies in, and the links to them.
fn parents(page: &Path) -> Vec<(&'static str, String)> {
    let dir = page.parent().and_then(|dir| dir.canonicalize().ok()).unwrap_or_default();
    let parent = |(depth, dir): (usize, &Path)| {
        let link = "../".repeat(depth) + files::INDEX;
        let kinds = [(files::SUITE, "Suite"), (files::HUNT, "Hunt")];
        match kinds.into_iter().find(|it| dir.join(it.0).is_file()) {
            Some((_, name)) => Some((name, link)),
            None => is_ours(&dir.join(files::INDEX)).then_some(("All results", link)),
        }
    };
    let mut parents: Vec<_> = dir.ancestors().enumerate().skip(1).filter_map(parent).collect();
    parents.dedup_by_key(|(name, _)| *name);
    parents.reverse();
    parents
}

fn is_ours(page: &Path) -> bool {
    let mut head = Vec::new();
    File::open(page).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains(r#"content="Shakedown""#)
}

fn ensure_replaceable(page: &Path) -> Result<()> {
    let may_write = !page.exists() || is_ours(page);
    ensure!(may_write, "{} is not Shakedown's, so it is left alone", page.display());
    Ok(())
}

/// Shows what stands between backticks as code.
fn ticks(text: &str) -> Value {
    let parts = text.split('`').map(HtmlEscape).enumerate();
    let parts = parts
        .map(|(at, it)| if at % 2 == 1 { format!("<code>{it}</code>") } else { it.to_string() });
    Value::from_safe_string(parts.collect())
}

fn minute(time: Timestamp) -> String {
    time.strftime("%F %H:%M UTC").to_string()
}
