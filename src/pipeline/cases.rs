//! The single cases of a test, from the JUnit XML files that it writes.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde::{Deserialize, de::IgnoredAny};
use walkdir::WalkDir;

use super::observation::LAST_LINES;
use crate::{
    base::{files, text},
    model::{paths, tests::CaseStatus},
    project::hashes::Stamp,
};

const LARGEST_FILE: u64 = 64 << 20;
/// CTest counts these as failed, and writes them as skipped.
const NOT_STARTED: [&str; 3] =
    ["Unable to find executable", "Required Files Missing", AFTER_A_FAILURE];
const AFTER_A_FAILURE: &str = "Fixture dependency failed";

pub(crate) type Cases = BTreeMap<String, CaseStatus>;

/// `testsuites` or `testsuite`, which may hold each other.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitSuite {
    testsuite: Vec<JunitSuite>,
    testcase: Vec<JunitCase>,
    #[serde(rename = "@name")]
    name: String,
    /// Of its set-up, which belongs to no case.
    error: Vec<IgnoredAny>,
    failure: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitCase {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@classname")]
    class: String,
    /// GoogleTest and CTest mark a disabled case only here.
    #[serde(rename = "@status")]
    status: String,
    failure: Vec<JunitText>,
    error: Vec<JunitText>,
    skipped: Vec<JunitText>,
    #[serde(rename = "system-out")]
    output: Vec<JunitText>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitText {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "$value")]
    content: Vec<JunitContent>,
}

#[derive(Deserialize)]
enum JunitContent {
    #[serde(rename = "$text")]
    Text(String),
    #[serde(other)]
    Element,
}

#[derive(Default)]
pub(crate) struct Written {
    pub cases: Cases,
    /// The last lines of each case that failed by itself.
    pub failure_texts: Vec<Vec<String>>,
}

/// The files that a test's `results` names, as they stood before it ran.
pub(crate) struct ResultFiles {
    /// Where the cell's own folders are on this machine.
    workspace: PathBuf,
    /// In the cell. The patterns start from it.
    folder: PathBuf,
    patterns: Vec<String>,
    before: HashSet<Stamp>,
}

struct ResultFile {
    name: PathBuf,
    place: PathBuf,
    stamp: Stamp,
}

impl ResultFiles {
    pub(crate) fn watch(
        workspace: PathBuf,
        folder: PathBuf,
        patterns: Vec<String>,
    ) -> Result<Self> {
        let files = Self { workspace, folder, patterns, before: HashSet::new() };
        let all = files.patterns.iter().map(|pattern| files.matching(pattern)).flatten_ok();
        Ok(Self { before: all.map_ok(|file| file.stamp).try_collect()?, ..files })
    }

    /// Links lead where they would in the cell, and never out of its folders.
    fn place_of(&self, name: &Path) -> Option<PathBuf> {
        let cell = Path::new(paths::SOURCE).parent()?;
        let within = files::resolve_within(&self.workspace, cell, &self.folder.join(name))?;
        Some(self.workspace.join(within))
    }

    fn matching(&self, pattern: &str) -> Result<Vec<ResultFile>> {
        let globs = text::patterns([pattern])?;
        let is_fixed = |part: &&str| !part.contains(['*', '?', '[', '{', '\\']);
        let fixed: PathBuf = pattern.split('/').take_while(is_fixed).collect();
        let (mut found, mut starts, mut walked) = (Vec::new(), vec![fixed], HashSet::new());
        while let Some(start) = starts.pop() {
            let Some(top) = self.place_of(&start).filter(|it| walked.insert(it.clone())) else {
                continue;
            };
            for entry in WalkDir::new(&top).sort_by_file_name().into_iter().flatten() {
                let name: PathBuf = start.iter().chain(entry.path().strip_prefix(&top)?).collect();
                let is_link = entry.file_type().is_symlink();
                let place = if is_link { self.place_of(&name) } else { Some(entry.path().into()) };
                let Some((file, place)) =
                    place.and_then(|it| Some((it.symlink_metadata().ok()?, it)))
                else {
                    continue;
                };
                // A folder of results holds logs too. The first glob is the pattern itself.
                let is_meant = || match globs.matches(&name).first() {
                    Some(1..) => name.extension().is_some_and(|ending| ending == "xml"),
                    first => first.is_some(),
                };
                if is_link && file.is_dir() {
                    starts.push(name);
                } else if file.is_file() && is_meant() {
                    found.push(ResultFile { name, place, stamp: Stamp::of(&file) });
                }
            }
        }
        Ok(found)
    }

    /// Only from the files that the test wrote. The error is the project's fault.
    pub(crate) fn read(&self) -> Result<Written> {
        let mut written = Written::default();
        for pattern in &self.patterns {
            let mut files = self.matching(pattern)?;
            files.retain(|file| !self.before.contains(&file.stamp));
            ensure!(!files.is_empty(), "it wrote no file that matches `{pattern}`");
            for ResultFile { name, place, stamp } in files {
                let name = name.display();
                ensure!(stamp.size() <= LARGEST_FILE, "{name} is larger than the limit of 64 MiB");
                written
                    .add(&fs_err::read(place)?)
                    .with_context(|| format!("{name} is not JUnit XML"))?;
            }
        }
        Ok(written)
    }
}

impl Written {
    fn add(&mut self, xml: &[u8]) -> Result<()> {
        let (xml, _, _) = encoding_rs::UTF_8.decode(xml);
        let xml = without_bad_references(&xml);
        check_shape(&xml)?;
        let mut suites = vec![quick_xml::de::from_str::<JunitSuite>(&xml)?];
        while let Some(suite) = suites.pop() {
            suites.extend(suite.testsuite);
            let of_the_suite = format!("the suite {}", suite.name);
            if !(suite.error.is_empty() && suite.failure.is_empty()) {
                self.cases.insert(of_the_suite.clone(), CaseStatus::Failed);
            }
            for case in suite.testcase {
                let status = case.status();
                let has_followed = case.skipped.iter().any(|it| it.message == AFTER_A_FAILURE);
                if status == CaseStatus::Failed && !has_followed {
                    self.failure_texts.push(case.last_lines());
                }
                // GoogleTest writes a failed set-up with no name, and pytest a case that it left.
                let title = match case.name.is_empty() {
                    false => case.title(),
                    true if status == CaseStatus::Failed => of_the_suite.clone(),
                    true => continue,
                };
                let known = self.cases.entry(title).or_insert(status);
                *known = status.max(*known);
            }
        }
        Ok(())
    }
}

/// Runners copy a case's output into references that XML forbids, such as `&#0;`.
fn without_bad_references(xml: &str) -> Cow<'_, str> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("&#?[[:alnum:]]+;").expect("a valid pattern"));
    REFERENCE.replace_all(xml, |found: &Captures| match quick_xml::escape::unescape(&found[0]) {
        Ok(_) => found[0].to_owned(),
        Err(_) => char::REPLACEMENT_CHARACTER.into(),
    })
}

/// serde would take any root element, would stop at its end, and would recurse without limit.
fn check_shape(xml: &str) -> Result<()> {
    use quick_xml::events::Event as Xml;
    const DEEPEST: usize = 32;
    let (mut reader, mut depth, mut roots) = (quick_xml::Reader::from_str(xml), 0, 0);
    loop {
        let event = reader.read_event()?;
        if let (Xml::Start(element) | Xml::Empty(element), 0) = (&event, depth) {
            let name = element.name().into_inner();
            ensure!(["testsuites", "testsuite"].contains(&name), "it starts with <{name}>");
            roots += 1;
        }
        match event {
            Xml::Start(_) if depth == DEEPEST => bail!("it is more than {DEEPEST} elements deep"),
            Xml::Start(_) => depth += 1,
            Xml::End(_) => depth -= 1,
            Xml::Eof if depth > 0 => bail!("it is cut off"),
            Xml::Eof if roots != 1 => bail!("it holds {}", text::counted(roots, "document")),
            Xml::Eof => return Ok(()),
            _ => {}
        }
    }
}

impl JunitCase {
    fn title(&self) -> String {
        match self.class.is_empty() || self.class == self.name {
            true => self.name.clone(),
            false => format!("{}.{}", self.class, self.name),
        }
    }

    fn last_lines(&self) -> Vec<String> {
        let texts = itertools::chain!(&self.output, &self.error, &self.failure).flat_map(|it| {
            let content = it.content.iter().filter_map(|content| match content {
                JunitContent::Text(text) => Some(text),
                JunitContent::Element => None,
            });
            content.chain([&it.message])
        });
        texts.flat_map(|text| text.lines()).tail(LAST_LINES).map(str::to_owned).collect()
    }

    fn status(&self) -> CaseStatus {
        let could_not_start = self.skipped.iter().any(|it| NOT_STARTED.contains(&&*it.message));
        if !(self.failure.is_empty() && self.error.is_empty())
            || self.status == "fail"
            || could_not_start
        {
            CaseStatus::Failed
        } else if !self.skipped.is_empty() || ["notrun", "disabled"].contains(&&*self.status) {
            CaseStatus::Skipped
        } else {
            CaseStatus::Passed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(inside: &str) -> Written {
        let mut written = Written::default();
        written.add(format!("<testsuite name='b'>{inside}</testsuite>").as_bytes()).unwrap();
        written
    }

    #[test]
    fn a_failure_that_belongs_to_no_case_or_is_written_as_a_skip_counts() {
        for (inside, name) in [
            ("<testcase name='a'><skipped message='Unable to find executable'/></testcase>", "a"),
            ("<error message='the set-up crashed'/>", "the suite b"),
            ("<testcase name='' classname=''><failure/></testcase>", "the suite b"),
        ] {
            assert_eq!(read(inside).cases, [(name.to_owned(), CaseStatus::Failed)].into());
        }
        assert_eq!(read("<testcase time='0.1'/>").cases, Cases::new());
    }

    #[test]
    fn output_that_xml_forbids_costs_no_case() {
        let written =
            read("<testcase name='a'><failure>&#0;&#xD83D;&nbsp;&lt;</failure></testcase>");
        assert_eq!(written.failure_texts, [["\u{fffd}\u{fffd}\u{fffd}<"]]);
    }

    #[test]
    fn each_case_that_failed_by_itself_gives_its_output() {
        let written = read(
            "<testcase name='a'><failure>1<b>2</b><![CDATA[cannot open x/y]]></failure></testcase>
             <testcase name='b'><failure/><system-out>z.txt not found</system-out></testcase>
             <testcase name='c'><failure message='wrong'/></testcase>
             <testcase name='e'><skipped message='Fixture dependency failed'/></testcase>
             <testcase name='d'><system-out>w.txt not found</system-out></testcase>",
        );
        let expected = [vec!["1", "cannot open x/y"], vec!["z.txt not found"], vec!["wrong"]];
        assert_eq!(written.failure_texts, expected);
    }
}
