//! Results as people read them, what changed since earlier runs, and the joining of shards.

mod axes;
mod blame;
mod cases;
mod changes;
mod claims;
mod condition;
mod escape;
mod gpu_axis;
mod grid;
mod groups;
mod joined_tests;
mod junit;
mod merge;
mod page;
mod statement;
mod status;
mod svg;
mod view;

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use minijinja::AutoEscape;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub use self::{axes::sort_cells, changes::regressions, merge::merge};
pub(crate) use self::{blame::nearest_working, statement::between};
use self::{statement::SupportStatement, view::View};
use crate::{base::templates, model::results::Results};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal
    Text,
    /// The results file
    Json,
    /// For a job summary or a comment
    #[value(alias = "md")]
    Markdown,
    /// One page that needs no network
    Html,
    /// JUnit XML, for a CI system
    Junit,
    /// The grid, for a README
    Svg,
}

#[derive(serde::Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    results: &'a Results,
    support: SupportStatement,
}

impl Format {
    /// The format that a file's ending stands for.
    pub fn for_path(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
            "txt" => Self::Text,
            "json" => Self::Json,
            "md" | "markdown" => Self::Markdown,
            "html" | "htm" => Self::Html,
            "xml" => Self::Junit,
            "svg" => Self::Svg,
            _ => return None,
        })
    }
}

/// `folder` is where matrix.yaml is, for the user's own templates.
pub fn render(
    results: &Results,
    baseline: Option<&Results>,
    format: Format,
    folder: Option<&Path>,
) -> Result<String> {
    let template = match format {
        Format::Json => {
            let report = JsonReport { results, support: SupportStatement::of(results) };
            return Ok(escape::json(&serde_json::to_string_pretty(&report)?) + "\n");
        }
        Format::Junit => return junit::render(&escape::results(results)),
        Format::Text => "report/report.txt",
        Format::Markdown => "report/report.md",
        Format::Html => "report/report.html",
        Format::Svg => "report/grid.svg",
    };
    let (results, baseline) = (escape::results(results), baseline.map(escape::results));
    let mut view = View::new(&results, baseline.as_ref());
    match format {
        Format::Html => view.page = Some(page::data(&results, &view)?),
        Format::Svg => view.picture = Some(svg::Picture::new(&view)),
        _ => {}
    }
    let mut environment = templates::environment(folder);
    let is_markup = matches!(format, Format::Html | Format::Svg);
    environment.set_auto_escape_callback(move |_| {
        if is_markup { AutoEscape::Html } else { AutoEscape::None }
    });
    environment.add_filter("md", escape::markdown);
    environment.add_filter("prose", move |text: &str| match is_markup {
        true => minijinja::Value::from_safe_string(escape::html_prose(text)),
        false => escape::markdown_prose(text).into(),
    });
    environment.add_filter("code", escape::code_span);
    environment.add_filter("fenced", escape::code_block);
    environment
        .add_filter("url", |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string());
    environment.add_filter("pad", |text: &str, width: usize| {
        text.chars().pad_using(width, |_| ' ').collect::<String>()
    });
    environment.add_filter("counted", crate::base::text::counted);
    Ok(escape::lines(&templates::render(&environment, template, &view)?) + "\n")
}
