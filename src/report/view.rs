//! What the templates are given: the results, already summed up.

use itertools::Itertools;
use serde::Serialize;

use super::{
    axes::{NONE, Space, VariedAxis},
    blame::{Blame, blame},
    cases::CaseGrid,
    changes::{Change, changes},
    grid::{Grid, axes_by_interest},
    groups::{self, Note, Section},
    statement::{SupportLine, SupportStatement},
    status::{self, Look},
    svg::Picture,
};
use crate::{
    base::text::counted,
    model::results::{Results, Status},
};

#[derive(Serialize)]
pub(crate) struct View<'a> {
    pub project: &'a str,
    pub verdict: Headline,
    pub total: usize,
    /// The statuses that occur, the most pressing first.
    pub tally: Vec<Tally>,
    /// Short facts about the run: the commit, the time, the shard.
    pub facts: Vec<String>,
    /// The date, in UTC.
    pub started: String,
    /// What all cells share, such as `os debian12`.
    pub shared: Vec<String>,
    pub comparison: Option<Differences<'a>>,
    pub blame: Vec<Blame>,
    pub grid: Grid,
    /// What a README can claim.
    pub support: Vec<SupportLine>,
    /// Only where a test has `results`.
    pub cases: Option<CaseGrid<'a>>,
    pub sections: Vec<Section<'a>>,
    pub notes: Vec<Note<'a>>,
    /// For the HTML report only: the JSON that its script reads.
    pub page: Option<String>,
    /// For the SVG only: where everything goes.
    pub picture: Option<Picture>,
    #[serde(skip)]
    pub space: Space<'a>,
    #[serde(skip)]
    pub axis_order: Vec<usize>,
}

#[derive(Serialize)]
pub(crate) struct Headline {
    /// The status whose look it takes.
    #[serde(flatten)]
    pub look: Look,
    pub text: String,
}

#[derive(Serialize)]
pub(crate) struct Tally {
    #[serde(flatten)]
    pub look: Look,
    pub count: usize,
    /// The word, in the plural where it needs one.
    pub label: String,
}

impl Tally {
    fn new(look: Look, count: usize) -> Self {
        let is_plural =
            count != 1 && matches!(look.status, Status::Error | Status::ExpectedFailure);
        Self { look, count, label: format!("{}{}", look.word, if is_plural { "s" } else { "" }) }
    }
}

#[derive(Serialize)]
pub(crate) struct Differences<'a> {
    pub since: String,
    pub changes: Vec<Change<'a>>,
}

impl<'a> View<'a> {
    pub(crate) fn new(results: &'a Results, baseline: Option<&Results>) -> Self {
        let space = Space::new(&results.cells);
        let blame = blame(&space);
        let axis_order = axes_by_interest(&space, &blame);
        let tally =
            status::LOOKS.into_iter().map(|look| Tally::new(look, results.count(look.status)));
        let shared = |axis: &VariedAxis| {
            (axis.values[0] != NONE).then(|| format!("{} {}", axis.name, axis.values[0]))
        };
        Self {
            project: &results.source.name,
            verdict: verdict(results),
            total: results.cells.len(),
            tally: tally.filter(|tally| tally.count > 0).collect(),
            facts: facts(results),
            started: date(results),
            shared: space.fixed.iter().filter_map(shared).collect(),
            comparison: baseline.map(|baseline| Differences {
                since: date(baseline),
                changes: changes(results, baseline),
            }),
            grid: Grid::new(&space, &axis_order),
            support: SupportStatement::of(results).lines(),
            cases: CaseGrid::new(&space),
            sections: groups::sections(&results.cells),
            notes: groups::notes(&results.cells),
            page: None,
            picture: None,
            blame,
            space,
            axis_order,
        }
    }
}

fn date(results: &Results) -> String {
    results.started.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn verdict(results: &Results) -> Headline {
    let [failed, built, passed, expected] =
        [Status::Failed, Status::Built, Status::Passed, Status::ExpectedFailure]
            .map(|status| results.count(status));
    let unanswered = results.count_unanswered();
    let share = |count: usize| match results.cells.len() {
        1 => "1 cell".to_owned(),
        2 if count == 2 => "both cells".to_owned(),
        total if count == total => format!("all {total} cells"),
        total => format!("{count} of {total} cells"),
    };
    // Unsupported cells were never meant to work, so good news is not told as a share of them.
    let good = |count| {
        if count == results.cells.len() { share(count) } else { counted(count, "cell") }
    };
    let (status, mut text) = match () {
        () if failed > 0 => (Status::Failed, format!("{} failed", share(failed))),
        () if unanswered > 0 => {
            (Status::Error, format!("incomplete: no answer for {}", share(unanswered)))
        }
        () if results.is_incomplete() => {
            (Status::Error, format!("incomplete: {} built but not tested", share(built)))
        }
        () if built > 0 && passed > 0 => {
            (Status::Built, format!("{} passed, {built} built but not tested", good(passed)))
        }
        () if built > 0 => (Status::Built, format!("{} built, not tested on a GPU", good(built))),
        () if passed > 0 => (Status::Passed, format!("{} passed", good(passed))),
        () if expected > 0 => {
            (Status::ExpectedFailure, format!("{} failed as expected", good(expected)))
        }
        () => (Status::Unsupported, "no cell was built".to_owned()),
    };
    let older = results.cells.iter().filter(|cell| cell.source.is_some()).count();
    let unused = results.cells.iter().flat_map(|cell| &cell.unused).counts().into_iter().sorted();
    let unused = unused.map(|(axis, count)| format!("{axis} unused in {count}"));
    let caveats =
        unused.chain((older > 0).then(|| format!("{older} from older sources"))).join(", ");
    if !caveats.is_empty() {
        text += &format!(" ({caveats})");
    }
    text[..1].make_ascii_uppercase();
    Headline { look: status::look(status), text }
}

fn facts(results: &Results) -> Vec<String> {
    let source = &results.source;
    let commit =
        source.description.clone().or(source.commit.as_ref().map(|commit| format!("{commit:.10}")));
    let shard = results.shard.as_ref().map(|shard| format!("shard {shard}"));
    let cached = results.cells.iter().filter(|cell| cell.cached).count();
    let cached = (cached > 0).then(|| format!("{} reused", counted(cached, "build")));
    let gpus =
        results.cells.iter().filter_map(|cell| Some(&cell.gpu.as_ref()?.name)).unique().cloned();
    itertools::chain!(commit, shard, gpus, cached, [status::duration(results.seconds)]).collect()
}
